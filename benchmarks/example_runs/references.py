"""Comparisons with torch for the examples that have none that can fail, or one that needs a GPU."""

import torch
import torch.nn.functional as F

from .recipe import assert_near

FP8 = torch.float8_e4m3fn


def randn(*shape, dtype=torch.float16):
    return torch.randn(shape, device="cuda").to(dtype)


def nothing_padded(length, batch, device, mode):
    return torch.ones(batch, length, dtype=torch.bool, device=device)


def cosine(a, b):
    """In float32 on the CPU, that of two equal vectors is not within 1e-5 of 1."""
    return F.cosine_similarity(a.double().flatten(), b.double().flatten(), dim=0)


def attention(q, k, v, mask=None):
    """On tensors of shape (batch, heads, length, dim)."""
    return F.scaled_dot_product_attention(q.float(), k.float(), v.float(), mask, enable_gqa=True)


def convolution(example):
    image, weights = randn(1, 16, 16, 64), randn(3, 3, 64, 128)
    expected = F.conv2d(image.float().permute(0, 3, 1, 2), weights.float().permute(3, 2, 0, 1), padding=1)
    assert_near(example.kernel(image, weights, 1, 1, 1, 64, 128, 32, 3, 256), expected.permute(0, 2, 3, 1))


def product(make_kernel, size=256):
    """`make_kernel` gets the example and the size, and gives what computes A times the transpose of B."""

    def drive(example):
        a, b = randn(size, size), randn(size, size)
        assert_near(make_kernel(example, size)(a, b), a.float() @ b.float().T)

    return drive


def fp8_inference(example):
    x, weights = randn(64, 256, dtype=torch.bfloat16), randn(128, 256, dtype=FP8)
    codes, scales = example.act_quant(x)
    restored = codes.float() * scales.repeat_interleave(128, -1)
    assert_near(restored, x, tolerance=0.04)
    torch.set_default_dtype(torch.bfloat16)
    result = example.fp8_gemm(codes, scales, weights, torch.full((1, 2), 0.5, dtype=torch.float32).cuda())
    torch.set_default_dtype(torch.float32)
    assert_near(result, restored @ weights.float().T / 2)
    q, k = randn(1, 4, 64, 128, dtype=FP8), randn(1, 512, 128, dtype=FP8)
    q_scales, k_scales = randn(1, 4, 64, dtype=torch.float32), randn(1, 512, dtype=torch.float32)
    scores = torch.einsum("bmhd,bnd->bmhn", q.float(), k.float()).relu()
    expected = torch.einsum("bmhn,bmh,bn->bmn", scores, q_scales, k_scales)
    assert_near(example.fp8_index(q, q_scales, k, k_scales), expected)


def fp8_cache_attention(example):
    q, q_position = randn(1, 64, 512), randn(1, 64, 64)
    cache, k_position = randn(1, 128, 1, 512, dtype=FP8), randn(1, 128, 1, 64)
    result = example.flashattn(1, 64, 1, 128, 512, 64, 64, 64)(q, q_position, cache, k_position)
    keys = torch.cat([cache.half(), k_position], -1).transpose(1, 2)
    assert_near(result, attention(torch.cat([q, q_position], -1)[:, None], keys, keys[..., :512])[:, 0])


def block_selected_attention(example):
    q, k, v = randn(1, 64, 16, 64), randn(1, 64, 1, 64), randn(1, 64, 1, 64)
    place = torch.arange(64, device="cuda")
    chosen = (place // 32 * (place % 2)).int()
    options = {"block_size": 32, "groups": 16, "selected_blocks": 1, "block_T": 128, "num_stages": 2}
    result = example.tilelang_sparse_attention(
        q, k, v, chosen.view(1, 64, 1, 1), 64, True, threads=32, **options
    )
    seen = (place // 32 == chosen[:, None]) & (place <= place[:, None])
    assert_near(result, attention(*(each.transpose(1, 2) for each in (q, k, v)), seen).transpose(1, 2))


def vertical_and_slash_attention(example):
    """Each tile of queries sees its own tile of keys, and those after the first see a few early columns too."""
    q, k, v = (randn(1, 1, 256, 64) for _ in range(3))
    place, tiles = (
        torch.arange(256, device="cuda"),
        torch.arange(4, dtype=torch.int32, device="cuda").view(1, 1, 4),
    )
    offsets, columns = (64 * tiles)[..., None].repeat(1, 1, 1, 4), (3 * place[:16]).int().repeat(1, 1, 4, 1)
    kernel = example._tl_vs_sparse_flashattn(1, 1, 256, 64, 16, 4)
    result = kernel(q, k, v, torch.ones_like(tiles), offsets, 16 * tiles.sign(), columns)
    seen = ((place // 64 == place[:, None] // 64) | torch.isin(place, columns)) & (place <= place[:, None])
    assert_near(result, attention(q, k, v, seen))


def retention(example):
    q, k, v = (randn(1, 128, 2, 64) for _ in range(3))
    place, head = torch.arange(128, device="cuda"), torch.arange(2, device="cuda").view(2, 1, 1)
    decay = ((1 - 2.0 ** (-5 - head)) ** (place[:, None] - place)).tril()
    expected = torch.einsum("bihd,bjhd,hij,bjhe->bihe", q.float() / 8, k.float(), decay, v.float())
    assert_near(example.chunk_retention_fwd_kernel(1, 128, 2, 64, 64)(q, k, v).sum(0), expected)


def chunk_scan(example):
    """Its reference, given float32. In float16 the reference's own rounding is about as large as its tolerance."""
    sizes = {
        "batch": 1,
        "seqlen": 256,
        "chunk_size": 128,
        "ngroups": 1,
        "nheads": 2,
        "headdim": 64,
        "dstate": 128,
    }
    profiler = example.chunk_scan_fwd.compile(**sizes, block_M=64).get_profiler()
    inputs = profiler._get_inputs()
    assert_near(profiler(*inputs), example.ref_program(*(each.float() for each in inputs)), tolerance=0.002)


def two_of_four(example):
    dense = example.randn_semi_sparse(32, 128, device="cuda", dtype=torch.float16)
    torch.testing.assert_close(tuple(example.compress(dense)), tuple(example.torch_compress(dense)))


def top_values(example):
    x = randn(2, 4096, dtype=torch.bfloat16)
    values, indices = example.deep_select(x, 64)
    assert torch.equal(values.sort().values, x.topk(64).values.sort().values)
    assert torch.equal(x.gather(1, indices.long()), values)


def top_indices(example):
    x, ends = randn(2, 4096, dtype=torch.float32), torch.full((2,), 4096, dtype=torch.int32, device="cuda")
    indices = example.tl_topk(x, ends * 0, ends, 256)
    assert torch.equal(indices.long().sort().values, x.topk(256).indices.sort().values)


def packed_product(example):
    """Its own test allows an error of 1000."""
    kernel = example.dequantize_gemv(1, 128, 1024, *[example.T.float16] * 3, fast_decoding=False)
    x, packed = randn(1, 1024), torch.randint(0, 127, (128, 512), dtype=torch.int8, device="cuda")
    kernel(x, packed, result := x.new_zeros(1, 128))
    nibbles = torch.stack([packed & 15, packed >> 4], -1).flatten(1)
    assert_near(result, x.float() @ ((nibbles ^ 8) - 8).float().T)


def attention_gradients(kept):
    """The example makes them, and compares nothing."""
    q, k, v = (each.detach().float().requires_grad_() for each in (kept.Q, kept.K, kept.V))
    result = attention(*(each.transpose(1, 2) for each in (q, k, v))).transpose(1, 2)
    result.backward(kept.dO.float())
    for ours, expected in zip(
        (kept.O, kept._, kept.dK, kept.dV), (result, q.grad, k.grad, v.grad), strict=True
    ):
        assert_near(ours, expected)
