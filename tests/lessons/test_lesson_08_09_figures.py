import pytest
import torch

from softmax_lab.lessons.low_precision.figures.narrow_types import draw_underflow
from softmax_lab.lessons.low_precision.figures.rounding import running_totals
from softmax_lab.lessons.low_precision.widgets import stall_explorer
from softmax_lab.lessons.reading_once.figures.alignment import AlignmentFigure
from softmax_lab.lessons.reading_once.timing import Matrix, ReadingTimes
from softmax_lab.lessons.reading_once.widgets import alignment_explorer, race_explorer
from softmax_lab.timing.provenance import Provenance
from softmax_lab.timing.recording import Recording


@pytest.mark.parametrize(("format_name", "total"), [("fp32", 4096), ("fp16", 2048), ("bf16", 256)])
def test_where_a_sum_of_ones_ends(format_name, total):
    assert running_totals(1.0, format_name)[-1] == total


def test_the_stall_explorer_follows_its_controls():
    panel = stall_explorer()
    panel.controls["term"].value = 1.0
    assert "grows by 1." in panel.picture.alt
    panel.controls["format_name"].value = "bf16"
    assert "256 + 1 is stored as 256: the term is lost" in panel.picture.alt


def test_the_underflow_picture_counts_what_fp16_loses():
    weights = torch.tensor([1.0, 3.1e-8, 2.9e-8, 1e-12])
    assert int((weights.half() == 0).sum()) == 2
    assert "50% of the tokens" in draw_underflow(weights).alt
    with pytest.raises(ValueError, match="above 0"):
        draw_underflow(torch.zeros(3))


def test_the_alignment_explorer_follows_its_controls():
    panel = alignment_explorer()
    assert "load of 16 bytes" in panel.picture.alt
    panel.controls["columns"].value, panel.controls["itemsize"].value = 7, 2
    assert "start at 0, 14, 28" in panel.picture.alt and "load of 2 bytes" in panel.picture.alt
    with pytest.raises(ValueError, match="room"):
        AlignmentFigure().draw(100, 4)


def test_the_race_explorer_says_whose_times_it_shows():
    times = {Matrix(8, 128): {"copy": 2.0, "two-pass": 2.2}, Matrix(4, 256): {"copy": 2.0, "two-pass": 3.0}}
    rows = [
        {**shape._asdict(), "method": method, "device_us": time}
        for shape, by_method in times.items()
        for method, time in by_method.items()
    ]
    made_up = Recording(Provenance("Made up for a test", 1, {}, "2000-01-01", ""), "", {"times": rows})
    panel = race_explorer(ReadingTimes(made_up), {"two-pass": 1.5}, Matrix(8, 128))
    assert "two-pass 1.10" in panel.picture.alt
    panel.controls["columns"].value = 256
    assert "two-pass 1.50" in panel.picture.alt and "Made up for a test" in panel.picture.alt
