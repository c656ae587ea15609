import pytest

from corpus.any_kernel import right, wrong
from softmax_lab import CheckFailed, verify


def each_of(cases):
    return pytest.mark.parametrize("call", [pytest.param(call, id=name) for name, call in cases])


@each_of(right.CASES)
def test_a_right_kernel_passes(call, capsys):
    call(verify)
    assert capsys.readouterr().out.startswith("✓")


@each_of(wrong.CASES)
def test_a_wrong_kernel_fails_and_its_mistake_has_a_name(call):
    with pytest.raises(CheckFailed) as caught:
        call(verify)
    assert caught.value.report.status == "wrong"
    assert caught.value.mistake != "unknown"
