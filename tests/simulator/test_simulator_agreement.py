"""The simulator gives what an H200 gave for random kernels, or says that it cannot.

The sample is the seeds below 100, and some that once differed or are of a rare family.
`benchmarks/simulator_agreement.py` made it.
"""

from pathlib import Path

import numpy as np
import pytest
from random_kernels.comparing import compare
from random_kernels.generating import FAMILIES, generate
from random_kernels.recording import Recording

from softmax_lab import tilelang_bridge as bridge

RECORDED = Recording.load(Path(__file__).with_name("recorded_on_h200.json.xz")).outputs
# Listed, so that a refusal cannot take the place of an agreement unnoticed.
REFUSED = {
    14,
    21,
    27,
    55,
    91,
    92,
    526,
    764,
    1094,
    1325,
    1366,
    1480,
    1538,
    1591,
    1649,
    1799,
    1968,
    2162,
    2172,
}
REFUSED |= {2666, 2767, 2859, 2860, 2944, 3138}


@pytest.mark.parametrize("seed", RECORDED)
def test_a_recorded_kernel_agrees_or_is_refused(seed):
    draft, (recorded_hash, outputs) = generate(seed), RECORDED[seed]
    if "T.Pipelined" in draft.source and "safe_value" in draft.source and not bridge.can_lower():
        pytest.skip("only TileLang's CUDA passes tell a bulk copy")
    assert draft.hash == recorded_hash, "this seed no longer gives the kernel that was recorded"
    verdict = compare(draft, outputs)
    assert verdict.kind == ("refused" if seed in REFUSED else "agreed"), f"{verdict.why}\n{draft.source}"


def test_the_sample_has_every_family():
    assert {generate(seed).family for seed in RECORDED} == {family.__name__ for family in FAMILIES}


@pytest.mark.parametrize("change", [lambda x: x * np.float32(1.00001), lambda x: x * np.nan])
def test_a_small_difference_or_a_nan_is_noticed(change):
    [raw] = RECORDED[417][1]
    with np.errstate(all="ignore"):
        changed = change(np.frombuffer(raw, np.float32)).tobytes()
    assert compare(generate(417), [changed]).kind == "differed"
