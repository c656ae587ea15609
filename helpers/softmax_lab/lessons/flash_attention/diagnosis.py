"""Mistakes in attention that is computed tile by tile, found by making each of them on purpose."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from ...checking.compare import NanFault
from ...checking.contract import Case
from ...checking.diagnosis.evidence import Detector, Evidence, Model
from ...checking.diagnosis.wording import WORDING
from ...checking.report import Finding
from ...checking.trial import Outcome
from .reference import visible

# A model explains a wrong answer when it is this much nearer to it than the right answer is.
_NEARER = 0.1

FLASH_WORDING = {
    **WORDING,
    "output_not_rescaled": (
        "The sum s was rescaled when the maximum rose, but the output o was not.",
        "Every term of o has the same exp(x - m) as a term of s. What must happen to both when m changes?",
    ),
    "sum_not_rescaled": (
        "The output o was rescaled when the maximum rose, but the sum s was not.",
        "The result is o / s, so both must use the same maximum. Which factor does s lack?",
    ),
    "missing_rescale": (
        "Neither s nor o was rescaled when the maximum rose.",
        "The factor needs the old maximum and the new one. Do you apply it? Do you compute it before "
        "the old maximum is overwritten?",
    ),
    "reversed_rescale": (
        "The factor is inverted: the old sums grew when the maximum rose.",
        "With a higher maximum, each old term is smaller. Should the exponent be above 0, or below?",
    ),
    "not_normalised": (
        "The output was never divided by the sum.",
        "o adds up exp(x - m) · value, and those are not yet weights. When is s final?",
    ),
    "normalised_early": (
        "The output was divided by s before all the keys had been seen.",
        "A merge needs o as a sum that is not yet divided. At what point is s final?",
    ),
    "last_tile_only": (
        "Only the last tile of keys counts in the result.",
        "Are m, s and o all kept from one tile to the next? While m stays at -inf, the factor is 0.",
    ),
    "output_overwritten": (
        "Each tile's product replaced the output o, instead of being added to it.",
        "s keeps the earlier tiles' terms. What does o keep of them?",
    ),
    "missing_scale": (
        "The scores were not divided by the square root of D.",
        "Attention takes the softmax of q · k / √D. Where does that division happen in your code?",
    ),
    "unscaled_factor": (
        "The terms were scaled, but the rescaling factor was not.",
        "m is the maximum of the unscaled dot products. What must its change be multiplied by?",
    ),
    "unscaled_terms": (
        "The rescaling factor was scaled, but the terms were not.",
        "The scores are unscaled dot products. What must every exponent be multiplied by, once m has been subtracted?",
    ),
    "mixed_log_bases": (
        "Base 2 and base e were mixed.",
        "exp(x) = exp2(x · log2(e)). Which exponential do you call, and does its argument hold log2(e) already?",
    ),
}


def tiled_attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    causal: bool,
    block_m: int,
    mistake: str = "",
    block_n: int = 1,
) -> torch.Tensor:
    """The online algorithm in float64, with the named mistake in it."""
    scale = 1 / math.sqrt(q.shape[-1])
    scale = {"missing_scale": 1.0, "mixed_log_bases": scale / math.log(2)}.get(mistake, scale)
    scores, v = q.double() @ k.double().mT * scale, v.double()
    if causal:
        scores = scores.masked_fill(~visible(*scores.shape[-2:]), -math.inf)
    m, s = torch.full_like(scores[..., :1], -math.inf), torch.zeros_like(scores[..., :1])
    o = torch.zeros_like(q, dtype=torch.float64)
    keys, block_ends = k.shape[-2], (torch.arange(q.shape[-2])[:, None] // block_n + 1) * block_n
    for start in range(0, keys - keys % block_m if mistake == "dropped_tail_columns" else keys, block_m):
        tile = scores[..., start : start + block_m]
        unseen = (start >= block_ends) & causal  # a block does not visit such a tile
        new_m = torch.maximum(m, tile.amax(dim=-1, keepdim=True))
        factor, terms = (m - new_m).exp(), (tile - new_m).exp()
        if mistake == "unscaled_factor":
            factor = ((m - new_m) / scale).exp2()
        elif mistake == "unscaled_terms":
            terms = ((tile - new_m) / scale).exp2()
        elif mistake == "missing_rescale":
            factor = torch.ones_like(factor)
        elif mistake == "last_tile_only":
            factor, terms = unseen.double(), (tile - tile.amax(dim=-1, keepdim=True)).exp().nan_to_num(0)
        s = s * (1 if mistake == "sum_not_rescaled" else factor) + terms.sum(dim=-1, keepdim=True)
        if mistake == "output_overwritten":
            o = o * unseen
        o = (
            o * (1 if mistake == "output_not_rescaled" else factor)
            + terms @ v[..., start : start + block_m, :]
        )
        m = new_m
        if mistake == "normalised_early":
            o = o / s
    return o if mistake in ("not_normalised", "normalised_early") else o / s


def _flat(result: Any) -> torch.Tensor:
    parts = result if isinstance(result, tuple | list) else (result,)
    return torch.cat([torch.as_tensor(part).double().flatten() for part in parts])


def _explains(model: Callable[..., Any], right: Callable[..., Any], outcome: Outcome) -> bool:
    with np.errstate(all="ignore"):
        modelled, expected = (_flat(function(*outcome.case.args)) for function in (model, right))
    try:
        got = _flat(outcome.result)
    except (TypeError, ValueError, RuntimeError):
        return False
    if got.shape != expected.shape:
        return False
    if not (got.isfinite().all() and modelled.isfinite().all()):
        return torch.equal(got.isfinite(), modelled.isfinite())
    return bool((got - modelled).norm() < _NEARER * (got - expected).norm())


def behaves_like(mistake: str, model: Callable[..., Any], right: Callable[..., Any]) -> Detector:
    """Unlike `slip`, this goes by distance: a wrong output can be large, and its rounding errors with it."""

    def detect(evidence: Evidence) -> Finding | None:
        failures = evidence.failures
        if not all(each.fault and _explains(model, right, each) for each in failures):
            return None
        if not any(_flat(each.result).isfinite().all() for each in failures):
            return None  # many mistakes give NaN in the same places
        headline, question = FLASH_WORDING[mistake]
        return Finding(mistake, headline, failures[0].sentence, question)

    return Model(detect)


def _overflows(evidence: Evidence) -> Finding | None:
    """Right on modest scores, and NaN on large ones. One tile of them tells a missing shift from a wrong one."""
    failures = evidence.failures
    if len(failures) * 2 > len(evidence.outcomes) or not all(
        isinstance(each.fault, NanFault) for each in failures
    ):
        return None
    q, k, v, *settings = failures[0].case.args
    ones = [each[:1, :1, :1] * 0 + 1 for each in (q, k, v)]
    tolerance = failures[0].case.tolerance
    in_one_tile = [
        Case("one score", (ones[0] * size, ones[1] * 100, ones[2], *settings), tolerance) for size in (9, -9)
    ]
    if not all(evidence.trial.attempt(case).passed for case in in_one_tile):
        high_passes = evidence.trial.attempt(in_one_tile[0]).passed
        return evidence.finding("finite_sentinel" if high_passes else "no_max_shift")
    return evidence.finding("merge_overflow") if _falls_badly(evidence, failures[0].case) else None


def _falls_badly(evidence: Evidence, case: Case) -> bool:
    """Whether a spike in the first tile fails, while the same spike in the second passes."""
    q, k, v, *settings = case.args
    # BLOCK_N and BLOCK_M. A causal block that is taller than its tile would also meet fully masked rows.
    settings[-2:] = [max(settings[-2:])] * 2
    keys = [0] * 2 * settings[-1]

    def passes(spike: int) -> bool:
        queries, spiked, values = (each[:1, :1, keys] * 0 + 1 for each in (q, k, v))
        spiked[:, :, spike] = 1000
        return evidence.trial.attempt(
            Case("a spike", (queries, spiked, values, *settings), case.tolerance)
        ).passed

    return passes(settings[-1]) and not passes(0)


def flash_mistakes(model: Callable[..., torch.Tensor], *more: str) -> tuple[Detector, ...]:
    """`model` takes an exercise's arguments, and hands its keyword `mistake` on to `tiled_attention`."""
    usual = (
        *("output_not_rescaled", "sum_not_rescaled", "missing_rescale", "last_tile_only"),
        *("not_normalised", "normalised_early", "missing_scale", "output_overwritten"),
    )
    return (
        *(behaves_like(each, partial(model, mistake=each), model) for each in (*usual, *more)),
        _overflows,
    )
