"""Small arguments for each example. A file that is not here is run as it stands."""

from argparse import Namespace
from functools import partial

from . import chunked_references as steps
from . import references
from .chunked_references import chunked
from .recipe import Recipe, assert_near, call, script

MNK = "--m 256 --n 256 --k 256"
CUBE = call("main", 256, 256, 256)
MLA = call("main", 1, 64, 1, 8192, 512, 64)  # its tolerance is for the small outputs of a long cache
SPARSE_MLA = {"S": 8, "SKV": 64, "H": 64, "topk": 64}
PIPELINED_MLA = call("test_sparse_mla_fwd_pipelined", 1, 4, 256, topk=128, q_start_s_index=200)
SPARSE_DECODE = call("main", 2, 8, 2, 512, 64, 64, 0.5, 32).comparing("main", "out ref")
GQA_BACKWARD = call("main", 1, 2, 256, 64, 64, 2, True)
KPOOL_TESTS = "testing/python/amd/test_tilelang_hip_glm53_kpool_{}.py"  # they need nothing of AMD's
kda = partial(chunked, base=2)

_BY_FOLDER: dict[str, dict[str, Recipe]] = {
    ".": {"quickstart": script(sizes={1024: 256})},
    "analyze": {
        "example_conv_analyze": Recipe(references.convolution),
        "example_gemm_analyze": Recipe(
            references.product(
                lambda example, _: lambda a, b: example.kernel(a, b, 128, 128, 32, 3, 128, True), 1024
            )
        ),
    },
    "attention_sink": {
        "example_gqa_sink_bwd_bhsd": call("main", 1, 64, 128, 64, 2),
        # With padding, its result depends on memory that nothing wrote.
        "example_gqa_sink_bwd_varlen": call("main", 2, 2, 128, 128, 64, 2).but(
            replacing={"generate_random_padding_mask": references.nothing_padded}
        ),
        "example_gqa_sink_fwd_varlen": call("main", 2, 2, 128, 128, 64, 2),
        "example_mha_sink_bwd_bhsd": call("main", 1, 64, 128, 64),
        "example_mha_sink_fwd_bhsd": call("main"),
    },
    "block_causal_attention": {
        "block_causal_attention": call("_run_fixed_case", 1, 256, 1, 64, 16),
        "block_causal_attention_varlen": call("_run_varlen_case", [128, 128], 1, 64, 16),
    },
    "blocksparse_attention": {
        "example_tilelang_sparse_gqa_decode_paged": script(
            "--batch 2 --heads 8 --heads_kv 2 --max_cache_seqlen 512 --sparse_ratio 0.5 --num_pages 8",
            without=("flash_attn",),
            arch="sm_80",  # TileLang cannot compile it for Hopper
        ).comparing("main", "output_sparse output_ref_torch"),
        "example_tilelang_sparse_gqa_decode_varlen_indice": SPARSE_DECODE,
        "example_tilelang_sparse_gqa_decode_varlen_mask": SPARSE_DECODE,
    },
    "blocksparse_gemm": {"example_blocksparse_gemm": script(MNK).comparing("main", "c ref_c")},
    "cast": {
        "example_group_per_split_token_cast_to_fp8": call("main", 256, 256, 2, 8, [128, 128]),
        "example_per_token_cast_to_fp8": call("main", 64, 256),
    },
    "convolution": {
        "example_convolution": script("--n 1 --c 64 --h 16 --w 16"),
        "example_convolution_autotune": script("--n 1 --c 64 --h 16 --w 16"),
    },
    "deep_select": {
        "example_deep_select": Recipe(references.top_values),
        "test_deep_select": call("test_warp_prefix_boundaries", 16),
    },
    "deepseek_deepgemm": {"example_deepgemm_fp8_2xAcc": call("main").but(sizes={1024: 128, 8192: 256})},
    "deepseek_mhc": {
        "example_mhc_bwd": script(sizes={65536: 32, 100: 20, 8192: 8, 512: 1}).comparing("main", "g2 g1"),
        "example_mhc_post": call("test", 8, 1280),
        "example_mhc_pre": call("test", 32, 1280, 4),
    },
    "deepseek_mla": {
        "example_mla_decode": MLA,
        "example_mla_decode_paged": script("--batch 2 --h_q 64 --cache_seqlen 128"),
        "example_mla_decode_persistent": script("--batch 1 --heads 64 --kv_ctx 256"),
        "example_mla_decode_ws": MLA.but(keep_going=True),
        "experimental/example_mla_decode_kv_fp8": Recipe(references.fp8_cache_attention),
    },
    "deepseek_nsa": {
        "benchmark/benchmark_nsa_fwd": Recipe(references.block_selected_attention, without=("fla",)),
        "example_tilelang_nsa_bwd": script(without=("fla",)),
        "example_tilelang_nsa_fwd_varlen": script(without=("fla",)),
    },
    "deepseek_v32": {
        "fp8_lighting_indexer": call("test_fp8_lighting_indexer", 64, 4096)
        .but(sizes={2048: 32}, keep_going=True)
        .comparing("test_fp8_lighting_indexer", "logits_tl logits_ref", tolerance=0.06),
        "inference/kernel": Recipe(references.fp8_inference),
        "sparse_mla_bwd": call("test_sparse_mla_bwd", **SPARSE_MLA),
        "sparse_mla_fwd": call("test_sparse_mla_fwd", **SPARSE_MLA),
        "sparse_mla_fwd_fp8": call("test_sparse_mla_fwd_fp8", **SPARSE_MLA).comparing(
            "test_sparse_mla_fwd_fp8", "tl_out ref_out", tolerance=0.06
        ),
        "sparse_mla_fwd_pipelined": PIPELINED_MLA.but(keep_going=True),
        "sparse_mla_fwd_seesaw": PIPELINED_MLA,
        "topk_selector": Recipe(references.top_indices),
    },
    "deepseek_v4": {
        "act_quant": script(sizes={1024: 256}),
        "sparse_attn_fwd_sm90": call("test_correctness", N_CTX=8, N_KV=256, TOPK=128),
    },
    "dequantize_gemm": {
        "example_dequant_gemm_fine_grained": call(
            "run_gemm", 256, 256, 256, "float16", "float16", "float16", 128, 128, 32
        ),
        "example_dequant_gemm_bf16_fp4_hopper": call("main", fast_dequant=False),
        "example_dequant_gemm_bf16_mxfp4_hopper": call("main", fast_dequant=False),
        "example_dequant_gemm_w4a8": call("main"),
        "example_dequant_gemv_fp16xint4": Recipe(references.packed_product),
    },
    "dsa_hisa": {
        "block_sparse_mqa_fp8": call("test_fp8_block_sparse_mqa", 64, kv_block_size=64),
        "clean_and_maintain_logits": call("test_clean_and_maintain_logits", 16, 4096),
        "fp8_block_mean_pooling": call("test_fp8_block_mean_pooling", 512),
        "pool_mqa_fp8": call("test_pool_mqa_fp8", 256, 16, 64, 1),
    },
    "dsa_sparse_finetune": {
        "indexer_bwd": call("test_kernel", S=128)
        .but(sizes={1023: 64})
        .comparing("test_kernel", "dq ref_dq", "dw ref_dw", "dk ref_dk", tolerance=0.03),
        "indexer_topk_reducesum": call("test_kernel", S=64, H=16, topk=32).comparing(
            "test_kernel", "topk_score ref_topk_score", tolerance=0.03
        ),
        "sparse_mla_bwd": call("test_sparse_mla_bwd", S=32, H=16, topk=32),
        "sparse_mla_fwd": call("test_sparse_mla_fwd", S=66, H=16, topk=32, block_I=32, threads=128),
        "sparse_mla_topk_reducesum": call("test_kernel", S=64, topk=32)
        .but(sizes={1023: 32})
        .comparing("test_kernel", "attn_score ref_attn_score", tolerance=0.03),
    },
    "dynamic_shape": {"example_dynamic": CUBE},
    "elementwise": {"example_elementwise_add": call("main", 128, 128)},
    "flash_attention": {
        "example_gqa_bwd": GQA_BACKWARD,
        "example_gqa_bwd_tma_reduce": GQA_BACKWARD,
        "example_gqa_bwd_tma_reduce_varlen": GQA_BACKWARD,
        "example_gqa_fwd_bshd": call("main", 1, 2, 128, 64, True, 2),
        "example_gqa_fwd_varlen": call("main", 2, 2, 256, 256, 64, 2),
        "example_mha_bwd_bhsd": call("main", 1, 1, 256, 64),
        "example_mha_bwd_bshd": call("main", 1, 1, 256, 64),
        "example_mha_fwd_bshd": call("main", 1, 2, 256, 64, True),
        "example_mha_fwd_varlen": call("main", 2, 2, 128, 64),
    },
    "flash_decoding": {
        "example_gqa_decode": call("main", 1, 8, 2, 2048, 64).comparing("main", "o o_ref"),
        "example_gqa_decode_varlen_logits": call(
            "test_varlen_decode_main",
            Namespace(
                batch_size=2,
                q_heads=8,
                kv_heads=2,
                k_seqlen=512,
                head_size=64,
                block_size=128,
                dtype="",
                test_sink=True,
            ),
        ).but(keep_going=True),
        "example_mha_inference": call("main", 1, 1, 128, 512, 64),
    },
    "fusedmoe": {"example_fusedmoe_tilelang": call("main", 256, 128, 2, 1, 1, 1, 128)},
    "gdn": {
        "example_chunk_delta_bwd": chunked("tilelang_chunk_gated_delta_rule_bwd_dhu", steps.states_backward),
        "example_chunk_delta_h": chunked("tilelang_chunk_gated_delta_rule_fwd_h", steps.states),
        "example_chunk_o": chunked("tilelang_chunk_fwd_o", steps.output),
        "example_chunk_o_bwd": chunked("tilelang_chunk_o_bwd_dqkwg", steps.output_backward),
        "example_chunk_scaled_dot_kkt": chunked("tilelang_chunk_scaled_dot_kkt_fwd", steps.key_scores),
        "example_cumsum": chunked(
            "tilelang_chunk_local_cumsum_scalar",
            steps.running_sums,
            input_dtype="float32",
            output_dtype="float32",
        ),
        "example_wy_fast": chunked("tilelang_recompute_w_u_fwd", steps.corrected),
        "example_wy_fast_bwd_split": chunked("tilelang_wy_fast_bwd", steps.corrected_backward),
    },
    "gemm": {
        "example_gemm": script(sizes={1024: 256}),
        "example_gemm_advanced_autotune": call("main", 256, 256, 256, use_autotune=True),
        "example_gemm_autotune": CUBE,
        "example_gemm_autotune_early_stop": Recipe(
            references.product(lambda example, size: example.matmul_early_stop(size, size, size))
        ),
        "example_gemm_autotune_pass_configs": Recipe(
            references.product(lambda example, size: example.get_best_config(size, size, size).kernel)
        ),
        "example_gemm_intrinsics": CUBE,
        "example_gemm_persistent": CUBE,
    },
    "gemm_fp8": {
        "example_tilelang_gemm_fp8": script(sizes={1024: 256}),
        "example_tilelang_gemm_fp8_2xAcc": script(sizes={1024: 128, 8192: 512}),
    },
    "gemm_int4": {
        "example_tilelang_gemm_int4": call("check_int4_gemm_correctness", 256, 256, 256).but(arch="sm_80")
    },
    "gemm_sm120": {
        "sm120_nvfp4_blockscaled_gemm": Recipe(
            lambda example: example.run_tilelang(example.parse_args()), f"{MNK} --verify", arch="sm_120"
        )
    },
    "gemm_sp": {
        "example_gemm_sp": CUBE.but(keep_going=True),
        "sparse_utils": Recipe(references.two_of_four, keep_going=True),
    },
    "gemm_splitk": dict.fromkeys(
        ("example_tilelang_gemm_splitk", "example_tilelang_gemm_splitk_vectorize_atomicadd"),
        script(sizes={1024: 256}),
    ),
    "gemv": {"example_gemv": call("main", do_bench=False).but(argv="--n 256 --k 256")},
    "grouped_gemm": {
        "example_grouped_gemm_bwd": script("--K 128 --M 128"),
        "example_grouped_gemm_fwd": script("--K 128 --M 128"),
        "example_grouped_gemm_fwd_ptr": call("test_grouped_gemm_ptr"),
    },
    "hadamard_transform": {"example_hadamard": script("--batch 2 --dim 2048")},
    "iket": dict.fromkeys(("all_features", "minimal", "payload_minimal"), script("--iket-output-dir .")),
    "kda": {
        "chunk_bwd_dqkwg": kda("chunk_bwd_dqkwg", steps.between_chunks_backward, input_dtype="float32"),
        "chunk_bwd_dv": kda("tilelang_chunk_bwd_kernel_dv_local", steps.values_backward),
        "chunk_bwd_gla_dA": kda("tilelang_chunk_bwd_kernel_dv_local", steps.scores_backward),
        "chunk_bwd_intra": kda(
            "tilelang_chunk_bwd_intra",
            steps.within_chunks_backward,
            block_DK=64,
            input_dtype="float32",
            output_dtype="float32",
        ),
        "chunk_delta_bwd": kda(
            "tilelang_chunk_gated_delta_rule_bwd_dhu", steps.states_backward_of_decayed_keys
        ),
        "chunk_delta_h_fwd": kda("tilelang_chunk_gated_delta_rule_fwd_h", steps.states_of_decayed_keys),
        "chunk_inter_solve_fused": kda(
            "tilelang_chunk_kda_fwd_inter_fused", steps.scores_and_inverse, num_stages=0
        ).but(keep_going=True),
        "chunk_intra_token_parallel": kda(
            "tilelang_chunk_kda_fwd_intra_token_parallel", steps.scores_within_sub_chunks
        ),
        "chunk_o": kda("tilelang_chunk_fwd_o", steps.output_from_scores),
        "wy_fast": kda("tilelang_recompute_w_u_fwd", steps.corrected_and_decayed).but(keep_going=True),
        "wy_fast_bwd": kda("tilelang_wy_fast_bwd", steps.corrected_backward_through_inverse),
    },
    "kpool": {
        f"example_glm53_kpool_{name}": call(f"test_glm53_kpool_{name}_{test}", *args).but(
            through=KPOOL_TESTS.format(name)
        )
        for name, test, *args in (
            ("compress", "reordered_masked_cache_write", True),
            ("decode_tail", "speculative_order_and_pool_close", True),
            ("fp8_mqa_logits", "paged_ragged_bounds", 32),
            ("topk_transform", "identity_long_and_short_rows"),
        )
    },
    "linear_attention": {
        "example_linear_attn_bwd": call("main", 1, 128, 2, 64).but(without=("fla",)),
        "example_linear_attn_fwd": call("main", 1, 128, 2, 64).but(without=("fla",)),
        "example_mamba_chunk_scan": Recipe(references.chunk_scan),
        "example_mamba_chunk_state": script("--batch 1 --heads 2 --seq_len 256 --chunk_size 128"),
        "example_retention_fwd": Recipe(references.retention),
    },
    "minference": {"example_vertical_slash_sparse_attn": Recipe(references.vertical_and_slash_attention)},
    "norm": {"layernorm": script(sizes={4096: 64, 8192: 512}), "rms_norm": call("test_rms_norm", 16, 1024)},
    "online_softmax": {
        "online_softmax": Recipe(lambda example: assert_near(example.Y, example.Y_ref), sizes={"M": 4})
    },
    "seer_attention": {"block_sparse_attn_tilelang": call("test_topk_sparse_attention", 1, 1)},
    "warp_specialize": {
        "example_warp_specialize_flashmla": call("main", kv_ctx=256),
        **{
            f"example_warp_specialize_gemm_{kind}": CUBE
            for kind in ("barrierpipe_stage2", "copy_0_gemm_1", "copy_1_gemm_0", "softpipe_stage2")
        },
    },
}

_FOR_BLACKWELL: dict[str, Recipe] = {
    "aws/flash_attention": script("--heads 1 --seq_len 512"),
    "aws/gemm": script("--m 128 --n 4096 --k 128"),
    "blockscaled_gemm_sm100/gemm_mxfp8_blockscaled_1d1d": call("main").but(
        sizes={8192: 512},
        replacing={
            "parse_args": lambda: Namespace(
                use_e2e_quant_path=True, persistent=False, enable_2cta=True, transpose_b=True
            )
        },
    ),
    "blockscaled_gemm_sm100/grouped_gemm_mxfp8_blockscaled_1d1d": call("main").but(
        argv="--batch-sizes 256,256 --N 256 --K 512 --no-bench --no-persistent",
        replacing={"cosine_similarity": references.cosine},
    ),
    "deepseek_v4/fp8_fp4_gemm_1d1d_sm100": call("check_correctness", K=256),
    **{
        f"flash_attention_sm100/{kind}_bwd_bshd": call("main", 1, 1, 128).but(
            afterwards=("main", references.attention_gradients)
        )
        for kind in ("gqa", "mha")
    },
    **{f"flash_attention_sm100/{kind}_fwd_bshd": call("main", 1, 1) for kind in ("gqa", "mha")},
    "gemm_fp8/example_tilelang_gemm_fp8_sm100": Recipe(
        lambda example: assert_near(example.c, example.ref_c), sizes={4096: 256, 8192: 128}
    ),
    "gemm_tcgen05/gemm_tcgen5mma": script(sizes={4096: 256, 8192: 256}),
    "gemm_tcgen05/gemm_tcgen5mma_ws": script(MNK),
    "gemm_tcgen05/gemm_tcgen5mma_ws_clc": script("--m 256 --n 512 --k 256 --group_size 1"),
    "gemm_tcgen05/gemm_tcgen5mma_ws_persistent": script("--m 256 --n 512 --k 256 --group_size 1"),
    "gemm_tcgen05/gemm_tcgen5mma_ws_persistent_streamk": script(MNK),
}

RECIPES = {f"{name}.py": recipe.but(arch="sm_100") for name, recipe in _FOR_BLACKWELL.items()} | {
    f"{folder}/{stem}.py".removeprefix("./"): recipe
    for folder, recipes in _BY_FOLDER.items()
    for stem, recipe in recipes.items()
}
