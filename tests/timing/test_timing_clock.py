"""The clocks: their logic against a scripted card, and the real thing where there is a GPU."""

import time

import pytest
import torch

from softmax_lab.device import gpu
from softmax_lab.timing import clock


class ScriptedCard:
    """A call takes 7 µs, plus 500 µs of waiting whenever the card's head start is too short for the host."""

    def __init__(self, monkeypatch, head_start_needed):
        self.head_start, self.needed, self.log = 0, head_start_needed, []
        monkeypatch.setattr(torch.cuda, "Event", lambda enable_timing: self)
        monkeypatch.setattr(torch.cuda, "_sleep", lambda cycles: setattr(self, "head_start", cycles))
        monkeypatch.setattr(torch.cuda, "synchronize", self.synchronize)
        monkeypatch.setattr(torch, "empty", lambda *args, **kwargs: self)

    def zero_(self):
        self.log.append("clear")

    def record(self):
        self.log.append("event")

    def synchronize(self):
        self.log.append("wait")

    def call(self):
        self.log.append("call")

    def query(self):
        return self.head_start < self.needed

    def elapsed_time(self, _end):
        return 0.507 if self.query() else 0.007


def test_each_sample_follows_the_warm_up_and_a_cleared_cache(monkeypatch):
    card = ScriptedCard(monkeypatch, head_start_needed=0)
    clock.device_time(card.call, samples=2)
    assert card.log == ["call"] * clock.WARM_UP + ["wait"] + ["clear", "event", "call", "event", "wait"] * 2


def test_samples_in_which_the_card_waited_for_the_host_are_dropped(monkeypatch):
    card = ScriptedCard(monkeypatch, head_start_needed=2**26)
    assert clock.device_time(card.call, samples=3) == pytest.approx(7)


def test_a_call_that_always_waits_for_the_card_is_refused(monkeypatch):
    card = ScriptedCard(monkeypatch, head_start_needed=float("inf"))
    with pytest.raises(RuntimeError, match="waits for the GPU"):
        clock.device_time(card.call)


@pytest.mark.skipif(gpu() is None, reason="needs a GPU")
def test_on_a_gpu_host_work_counts_as_wall_time_only():
    x = torch.randn(1024, device="cuda")

    def dawdle():
        time.sleep(0.005)
        x.clone()

    assert clock.device_time(dawdle, samples=5) < 5000 < clock.wall_time(dawdle, samples=5)
    with pytest.raises(RuntimeError, match="waits for the GPU"):
        clock.device_time(lambda: x.sum().item())
