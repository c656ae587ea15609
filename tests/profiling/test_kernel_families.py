"""The kernels that the speed model is fitted and judged on, and the reading of their counters."""

import sys
from collections import defaultdict

import pytest
import torch

from places import ROOT
from softmax_lab.execution.launching import simulate_traced

sys.path += [str(ROOT / "benchmarks"), str(ROOT / "scripts")]

from family_recording.nsight import METRICS, read_counters  # noqa: E402
from kernel_families import FAMILIES, Point, points  # noqa: E402


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_each_kernel_is_right(family):
    torch.manual_seed(0)
    point = Point(family, family.example)
    arguments, traced = point.arguments("cpu"), point.trace()
    simulation = simulate_traced(traced, arguments)
    assert point.error(simulation.result, traced.inputs(arguments)) < point.tolerance
    assert not simulation.hazards


def test_no_two_points_share_a_name():
    assert len({point.symbol for point in points()}) == len(points()) >= 300


def test_each_bottleneck_is_planted_in_two_families_of_each_half():
    families = defaultdict(set)
    for point in points():
        if point.planted:
            families[point.planted, point.family.half].add(point.family.name)
    assert len(families) == 10 * 2 and min(map(len, families.values())) >= 2


def test_counters_are_read_from_between_nsights_messages():
    text = (
        "==PROF== Connected to process 7 (python3)\n"
        f'"ID","Kernel Name","{METRICS["load_sectors"]}","{METRICS["dram_bytes_read"]}"\n'
        '"","","sector","byte"\n'
        '"0","point_a_kernel","8,388,608","n/a"\n'
        "==PROF== Disconnected from process 7\n"
    )
    assert read_counters(text) == {"point_a_kernel": dict.fromkeys(METRICS) | {"load_sectors": 8_388_608}}
