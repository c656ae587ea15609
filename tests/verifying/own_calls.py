"""Calls of `verify` on `own_kernels`, each with the mistake that it should name. None is for a right kernel."""

import own_kernels as kernels
import tilelang.language as T
import torch
import torch.nn.functional as F

from softmax_lab import verify


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def half(*shape):
    return normal(*shape, dtype=torch.float16)


def rms_norm(x, w):
    return (x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-5) * w).to(x.dtype)


def layer_norm(x):
    return F.layer_norm(x, x.shape[-1:]), x.mean(-1)


def of_rms_norm(slip="", dtype=torch.float32, shape=(32, 512)):
    x, w, name = (
        normal(*shape, dtype=dtype),
        torch.ones(shape[1], dtype=dtype),
        str(dtype).removeprefix("torch."),
    )
    return lambda: verify(kernels.rms_norm, rms_norm, x, w, 16, BLOCK_M=128, dtype=name, slip=slip)


def of_layer_norm(slip=""):
    return lambda: verify(kernels.layer_norm, layer_norm, normal(8, 256), 256, slip)


def of_matmul(make=half, size=128, **settings):
    a, b = make(size, size), make(size, size).flip(0)
    return lambda: verify(kernels.make_matmul, torch.matmul, size, size, size, **settings)(a, b)


def of_row_max(slip="", reference=lambda x: x.amax(1)):
    return lambda: verify(kernels.row_max, reference, normal(4, 256).abs(), 128, slip)


def of_formula(formula, reference, x=None):
    x = normal(1024) if x is None else x
    return lambda: verify(kernels.elementwise, reference, x, formula, str(x.dtype).removeprefix("torch."))


def of_embedding(slip=""):
    ids = torch.randint(100, (32,), generator=torch.Generator().manual_seed(0))
    return lambda: verify(
        kernels.embedding, lambda table, ids: table[ids], normal(100, 64), ids, torch.empty(32, 64), slip
    )


def of_histogram(slip=""):
    ids = torch.randint(16, (512,), generator=torch.Generator().manual_seed(0), dtype=torch.int32)
    counts = torch.zeros(16, dtype=torch.int32)
    return lambda: verify(
        kernels.histogram, lambda ids, counts: ids.bincount(minlength=len(counts)), ids, counts, slip
    )


def of_tree_sum(slip="", reference=lambda x: x.sum(1)):
    return lambda: verify(kernels.tree_sum, reference, normal(4, 256), slip)


def of_attention(slip=""):
    q, k, v = half(3, 2, 64, 64)
    return lambda: verify(kernels.attention, F.scaled_dot_product_attention, q, k, v, 64**-0.5, slip)


def half_gelu(x):
    one, cubic, factor = (T.cast(each, "float16") for each in (1, 0.044715, 0.7978845608))
    return x * T.cast(0.5, "float16") * (one + T.tanh(factor * (x + cubic * x * x * x)))


def by_tile(x, scales):
    return x * scales[(torch.arange(len(x)) // 64).clamp(max=len(scales) - 1)]


def gradient_of_sigmoid(x, _y, g):
    x = x.float().requires_grad_()
    x.sigmoid().backward(g)
    return x.grad


def of_sigmoid_backward():
    x, g = normal(2, 300)
    return lambda: verify(kernels.sigmoid_backward, gradient_of_sigmoid, x, x.sigmoid(), g)


def of_quantise(slip=""):
    return lambda: verify(
        kernels.quantise, lambda x: (20 * x).round().clamp(-127, 127).char(), normal(256), slip
    )


def of_padded_max(padding):
    return lambda: verify(kernels.make_padded_max, lambda x: x.amax(1), 8, 256, padding)(normal(8, 256))


def of_running_sum(slip=""):
    return lambda: verify(
        kernels.running_sum, lambda x: x.cumsum(1), normal(4, 256), torch.empty(4, 256), slip
    )


def sum_on_cuda(x):
    return x.to("cuda", torch.float32) @ torch.ones(x.shape[1], device="cuda")


CALLS = {
    "one_scale_a_tile": (lambda: verify(kernels.scale_by_tile, by_tile, normal(256), normal(4), 64), None),
    "input_that_follows_from_another": (of_sigmoid_backward(), None),
    "quantise_with_an_assumption": (of_quantise(), None),
    "quantise_without_a_clamp": (of_quantise("no_clamp"), "unknown"),
    "buffer_of_a_power_of_two": (of_padded_max(-torch.inf), None),
    "buffer_padded_with_zeros": (of_padded_max(0.0), "zero_padding"),
    "running_sum_with_an_assertion": (of_running_sum(), None),
    "running_sum_that_carries_one_tile": (of_running_sum("last_tile"), "missing_term"),
    "atomic_total": (lambda: verify(kernels.total, torch.sum, normal(1024), torch.zeros(1)), None),
    "reference_that_names_cuda": (of_tree_sum(reference=sum_on_cuda), None),
    "reference_that_holds_a_size": (of_tree_sum(reference=lambda x: 256 * x.mean(1)), None),
    "rms_norm": (of_rms_norm(), None),
    "rms_norm_in_bf16": (of_rms_norm(dtype=torch.bfloat16), None),
    "rms_norm_eps_outside_the_root": (of_rms_norm("eps"), "unknown"),
    "rms_norm_eps_outside_in_bf16": (of_rms_norm("eps", torch.bfloat16), "unknown"),
    "rms_norm_without_a_clear": (of_rms_norm("no_clear"), "uninitialised_read"),
    "rms_norm_floor_division": (of_rms_norm("floor"), "dropped_tail_columns"),
    "rms_norm_padded_count": (of_rms_norm("padded_count"), "zero_padding"),
    "rms_norm_last_tile_only": (of_rms_norm("last_tile", shape=(16, 128)), "wrong_option"),
    "rms_norm_squares_in_fp16": (of_rms_norm("half", torch.float16), "low_precision_sum"),
    "rms_norm_changes_its_input": (of_rms_norm("clobbers"), "changed_in_place"),
    "layer_norm_with_two_results": (of_layer_norm(), None),
    "layer_norm_in_one_pass": (of_layer_norm("one_pass"), "cancellation"),
    "layer_norm_padding_in_variance": (of_layer_norm("padding"), "zero_padding"),
    "matmul": (of_matmul(), None),
    "matmul_in_tf32": (of_matmul(normal, dtype="float32"), None),
    "matmul_with_an_assertion": (of_matmul(slip="asserts"), None),
    "matmul_floor_division": (of_matmul(slip="floor"), "dropped_tail_columns"),
    "matmul_right_only_if_square": (of_matmul(slip="square"), "wrong_size"),
    "matmul_total_in_fp16": (of_matmul(total="float16"), "low_precision_sum"),
    "row_max": (of_row_max(), None),
    "row_max_padded_with_zeros": (of_row_max("padding"), "zero_padding"),
    "row_max_finite_start": (of_row_max("start"), "finite_sentinel"),
    "argmax_with_ties": (lambda: verify(kernels.last_argmax, lambda x: x.argmax(1), half(64, 40)), None),
    "log": (of_formula(lambda x: T.log(x), torch.log, normal(1024).abs()), None),
    "exp_in_fp16": (of_formula(lambda x: T.exp(x), torch.exp, half(1024)), None),
    "gelu_in_fp16": (of_formula(half_gelu, lambda x: F.gelu(x, approximate="tanh"), half(1024)), None),
    "softplus": (of_formula(lambda x: T.max(x, 0) + T.log(1 + T.exp(-T.abs(x))), F.softplus), None),
    "softplus_that_overflows": (of_formula(lambda x: T.log(1 + T.exp(x)), F.softplus), "no_max_shift"),
    "in_place": (
        lambda: verify(kernels.add_in_place, lambda x, y, alpha: y + alpha * x, *half(2, 512), 0.3),
        None,
    ),
    "embedding": (of_embedding(), None),
    "embedding_floor_division": (of_embedding("floor"), "dropped_tail_rows"),
    "histogram": (of_histogram(), None),
    "histogram_without_atomics": (of_histogram("not_atomic"), "data_race"),
    "tree_sum": (of_tree_sum(), None),
    "tree_sum_without_a_barrier": (of_tree_sum("no_barrier"), "data_race"),
    "attention": (of_attention(), None),
    "attention_without_rescaling": (of_attention("no_rescale"), "unknown"),
}
