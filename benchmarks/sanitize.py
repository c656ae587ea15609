"""Runs every shipped kernel, forward and backward, on ragged shapes, for NVIDIA's compute-sanitizer to watch.

python benchmarks/sanitize.py    # once by itself, which compiles
PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool memcheck python benchmarks/sanitize.py

Without that variable torch hands out parts of large blocks, and a small overrun goes unseen.
"""

from dataclasses import replace

import torch

from softmax_lab import device
from softmax_lab.benchmark.problems import check, launch_for, new_inputs, planned_launch
from softmax_lab.benchmark.results import Problem
from softmax_lab.kernels.launches import loss_launch, row_launch
from softmax_lab.kernels.running import compiled, run, traced
from softmax_lab.timing.compiling import compile_all

SHAPES = [(301, 17, "bf16"), (37, 77, "fp32"), (3, 4097, "bf16"), (3, 50_257, "bf16"), (2, 263_001, "fp32")]
ON_ANY_CARD = [
    *(Problem(*shape, operation) for shape in SHAPES for operation in ("softmax", "log_softmax backward")),
    Problem(3, 50_257, "fp32", "log_softmax"),
    Problem(1, 1_100_001, "fp32", "softmax backward"),
    Problem(9, 1001, "bf16", pitch=1024),
    Problem(9, 50_257, "bf16", pitch=50_304),
    Problem(2, 21, "fp32", inner=133),
    Problem(2, 150, "bf16", inner=49),
    Problem(1, 4099, "bf16", inner=100),
    Problem(2, 4099, "fp32", "softmax backward", inner=12),
    *(
        Problem(*shape, each)
        for shape in SHAPES[1:4:2]
        for each in ("cross_entropy", "cross_entropy backward")
    ),
    Problem(9, 1001, "bf16", "cross_entropy backward", pitch=1024),
]
WITHOUT_CLUSTERS = [Problem(2, 100_003, "bf16"), Problem(2, 100_003, "fp32", "softmax backward")]


def on_gpu(x: torch.Tensor) -> torch.Tensor:
    """With its strides, and not a byte after its last element."""
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cuda").copy_(x)


card, launches = device.card(), []
for planned_for, problems in ((card, ON_ANY_CARD), (replace(card, capability=(8, 0)), WITHOUT_CLUSTERS)):
    for problem in problems:
        plan = planned_launch(problem._replace(rows=10**5), planned_for).plan  # that of a large batch
        inputs = new_inputs(problem, "cpu")
        launches.append((problem, inputs, launch_for(problem, tuple(map(on_gpu, inputs)), card, plan)))
logits, target = torch.randn(5, 4097, device="cuda"), torch.tensor([0, -100, 4096, 7, -100], device="cuda")
smoothed = loss_launch(logits, target, -100, "mean", 0.1, logits.dtype)
padded = on_gpu(torch.randn(65, 50_304, dtype=torch.bfloat16)[:, :50_257])
widened = row_launch("softmax", (padded,), 1, torch.float32)
kernels = [traced(launch) for launch in (*(each[2] for each in launches), smoothed, widened)]
compile_all(lambda kernel: compiled(kernel, 0), dict(enumerate(kernels)))

for problem, inputs, launch in launches:
    found = check(problem, run(launch)[0].cpu(), *inputs)
    assert found.outcome == "correct", f"{problem}: {found.detail}"
torch.testing.assert_close(
    run(smoothed)[0], torch.nn.functional.cross_entropy(logits, target, label_smoothing=0.1)
)
torch.testing.assert_close(run(widened)[0], padded.softmax(1, dtype=torch.float32), rtol=1e-5, atol=0)
print(f"All {len(kernels)} results were right.")
