"""Plausible wrong answers to lesson 06 fail."""

from math import ceil

import pytest

from softmax_lab.catalog import find
from softmax_lab.checking.verdict import judge


@pytest.mark.parametrize(
    ("exercise", "answer", "right"),
    [
        ("blocks_and_steps", lambda n, m, bn, bm: (-(-n // bn), 2 * -(-m // bm)), True),
        ("blocks_and_steps", lambda n, m, bn, bm: (n // bn, 2 * ceil(m / bm)), False),
        ("blocks_and_steps", lambda n, m, bn, bm: (ceil(n / bn), ceil(2 * m / bm)), False),
        ("blocks_and_steps", lambda n, m, bn, bm: (ceil(n / bn), ceil(m / bm)), False),
        ("padding_share", lambda n, m, bn, bm: 1 - n / (n + -n % bn) * m / (m + -m % bm), True),
        ("padding_share", lambda n, m, bn, bm: 1 - m / (m + -m % bm), False),
        ("padding_share", lambda n, m, bn, bm: (n + -n % bn) * (m + -m % bm) / (n * m) - 1, False),
        ("least_time", lambda n, m, speed: 8 * n * m / (speed * 1e12) * 1e6, True),
        ("least_time", lambda n, m, speed: 12 * n * m / speed / 1e6, False),
        ("least_time", lambda n, m, speed: 8 * n * m * speed / 1e6, False),
    ],
)
def test_verdict(exercise, answer, right):
    assert judge(find(exercise), answer).passed == right
