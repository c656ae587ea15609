"""Torch references for the steps of gated delta attention, whose examples compare with Triton kernels on a GPU.

A reference gets its kernel's inputs, and gives its outputs, in float64 and as (batch, chunk, head, token, feature).
`gate` is the logarithm of the decay since the chunk's start: one for each token (gdn), or for each feature (kda).
"""

import inspect
import math

import torch
import torch.nn.functional as F

from .recipe import Recipe, assert_near

TOKENS, CHUNK, SUB_CHUNK, FEATURES, SCALE = 128, 64, 16, 64, 0.125
_ARGUMENTS = {"B": 1, "S": TOKENS, "H": 2, "DK": FEATURES, "DV": FEATURES, "scale": SCALE}
_ARGUMENTS |= {"chunk_size": CHUNK, "sub_chunk_size": SUB_CHUNK}
_ARGUMENTS |= dict.fromkeys(("input_dtype", "output_dtype", "do_dtype"), "bfloat16")
_ARGUMENTS |= dict.fromkeys(("accum_dtype", "gate_dtype", "state_dtype", "da_dtype"), "float32")
_GATES = ("G", "GK", "g")


def chunked(factory, reference, base=math.e, **arguments):
    """`base` is that of the kernel's logarithms. Switches that have no default are on."""

    def drive(example):
        make = getattr(example, factory)
        parameters = getattr(make, "jit_impl", make).signature.parameters
        switches = {
            name: True for name, each in parameters.items() if each.default is inspect.Parameter.empty
        }
        kernel = make(
            **switches | {name: _ARGUMENTS[name] for name in parameters if name in _ARGUMENTS} | arguments
        )
        buffers = [kernel.prim_func.buffer_map[each] for each in kernel.prim_func.params]
        given = {each.name: _random(each) for at, each in enumerate(buffers) if at not in kernel.out_idx}
        results = kernel(*given.values())
        inputs = [
            _in_chunks(each) * (math.log(base) if name in _GATES else 1) for name, each in given.items()
        ]
        expected = reference(*inputs)
        pairs = zip(results, expected, strict=True) if isinstance(results, list) else [(results, expected)]
        for result, wanted in pairs:
            if wanted is not None:
                result = _in_chunks(result[0] if result.shape[:3] == (1, 1, TOKENS) else result)
                assert_near(
                    torch.where(wanted.isnan(), 0, result), wanted.nan_to_num()
                )  # NaN: it writes none

    return Recipe(drive, without=("fla", "FLA_KDA"))


def _random(buffer):
    values = torch.randn([int(each) for each in buffer.shape], device="cuda")
    if buffer.name in _GATES:
        values = (F.logsigmoid(values) / 16).unflatten(1, (-1, CHUNK)).cumsum(2).flatten(1, 2) * 4
    return (values / 4).to(buffer.dtype.as_torch())


def _in_chunks(tensor):
    """States are left as they are."""
    if tensor.shape[1] != TOKENS:
        return tensor.double()
    return tensor.double().reshape(*tensor.shape[:3], -1).unflatten(1, (-1, CHUNK)).transpose(2, 3)


def _scores(q, k, gate):
    """The dot product of token i's q with token j's k, decayed from j to i, for j up to i."""
    return ((q * gate.exp()) @ (k / gate.exp()).mT).tril()


def _last(gate):
    return gate[..., -1:, :]


def _gradients(function, inputs, output_gradients):
    return torch.autograd.functional.vjp(function, tuple(inputs), output_gradients)[1]


def _sub_chunk_steps(like):
    """How many sub-chunks token i is after token j."""
    sub_chunk = torch.arange(CHUNK, device=like.device) // SUB_CHUNK
    return sub_chunk[:, None] - sub_chunk


def running_sums(gate):
    return gate.cumsum(-2)


def key_scores(k, beta, gate):
    return _scores(k * beta, k, gate).tril(-1)


def corrected(k, v, beta, gate, a):
    return a @ (k * beta * gate.exp()), a @ (v * beta)


def corrected_and_decayed(k, v, beta, gate, a):
    decayed = k * (_last(gate) - gate).exp()
    return *corrected(k, v, beta, gate, a), None, decayed


def corrected_backward(k, v, beta, gate, a, dw, du):
    dk, dv, dbeta, dgate, da = _gradients(corrected, (k, v, beta, gate, a), (dw, du))
    return da, dk, dv, dbeta, dgate


def corrected_backward_through_inverse(k, v, beta, gate, a, dw, du, dk_before, dgate_before):
    da, dk, dv, dbeta, dgate = corrected_backward(k, v, beta, gate, a, dw, du)
    return -(a.mT @ da.tril(-1) @ a.mT).tril(-1), dk + dk_before, dv, dbeta, dgate + dgate_before


def _recurrence(k, w, u, gate, state):
    """The state before each chunk, the last state, and the values less what the state predicts."""
    states, values = [], []
    for chunk in range(k.shape[1]):
        states.append(state)
        values.append(u[:, chunk] - w[:, chunk] @ state)
        state = state * _last(gate)[:, chunk].exp().mT + k[:, chunk].mT @ values[-1]
    return torch.stack(states, 1), state, torch.stack(values, 1)


states_of_decayed_keys = _recurrence


def states(k, w, u, gate, state):
    return _recurrence(k * (_last(gate) - gate).exp(), w, u, gate, state)


def states_backward_of_decayed_keys(q, k, w, gate, _, dstate, do, dv):
    dstates, dvalues = [], []
    for chunk in reversed(range(k.shape[1])):
        dstates.insert(0, dstate)
        dvalues.insert(0, dv[:, chunk] + k[:, chunk] @ dstate)
        dstate = dstate * _last(gate)[:, chunk].exp().mT
        dstate = dstate + SCALE * q[:, chunk].mT @ do[:, chunk] - w[:, chunk].mT @ dvalues[0]
    return torch.stack(dstates, 1), dstate, torch.stack(dvalues, 1)


def states_backward(q, k, w, gate, *others):
    return states_backward_of_decayed_keys(q * gate.exp(), k * (_last(gate) - gate).exp(), w, gate, *others)


def output(q, k, v, state, gate):
    return output_from_scores(q, v, gate, SCALE * _scores(q, k, gate), state)


def output_from_scores(q, v, gate, scores, state):
    return SCALE * (q * gate.exp()) @ state + scores.tril() @ v


def output_backward(q, k, v, state, gate, do, dstate, dv, _):
    """What the kernel gives for k and the gate is not their gradient, on any device, so those are not compared."""
    (dq,) = _gradients(lambda q: output(q, k, v, state, gate), (q,), do)
    return dq, None, -dv @ state.mT, None


def between_chunks_backward(q, k, v, gate, state, dv, do, dstate):
    def forward(q, k, gate):
        next_state = state * _last(gate).exp().mT + (k * (_last(gate) - gate).exp()).mT @ v
        return SCALE * (q * gate.exp()) @ state, next_state

    dq, dk, dgate = _gradients(forward, (q, k, gate), (do, dstate))
    return dq, dk, -dv @ state.mT, dgate


def within_chunks_backward(q, k, gate, beta, dqk, dkk, dq_before, dk_before, _, dgate_before):
    def forward(q, k, gate, beta):
        return _scores(q, k, gate), _scores(k * beta, k, gate)

    dq, dk, dgate, dbeta = _gradients(forward, (q, k, gate, beta), (dqk, dkk))
    return dq + dq_before, dk + dk_before, dbeta, dgate + dgate_before


def values_backward(do, scores):
    return scores.tril().mT @ do


def scores_backward(do, v):
    return SCALE * (do @ v.mT).tril()


def scores_within_sub_chunks(q, k, gate, beta):
    within = _sub_chunk_steps(q) == 0
    narrow = (key_scores(k, beta, gate) * within).unflatten(-1, (-1, SUB_CHUNK)).sum(-2)
    return _scores(q, k, gate) * within, narrow


def scores_and_inverse(q, k, gate, beta, diagonal_blocks):
    steps = _sub_chunk_steps(q)
    lower = torch.where(steps == 0, diagonal_blocks.tile(CHUNK // SUB_CHUNK), key_scores(k, beta, gate)).tril(
        -1
    )
    inverse = torch.linalg.inv(torch.eye(CHUNK, device=q.device) + lower)
    return torch.where(steps > 0, SCALE * _scores(q, k, gate), math.nan), torch.where(
        steps >= 0, inverse, math.nan
    )
