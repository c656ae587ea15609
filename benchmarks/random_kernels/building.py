"""Lowers kernels and compiles them, many to one run of nvcc, whose headers cost more than a kernel. Needs no GPU."""

import math
import multiprocessing
import re
import subprocess
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from softmax_lab.simulator.number_types import numpy_type
from softmax_lab.tilelang_bridge.tracing import output_positions

from .generating import generate

ARCH = "sm_90a"
_KERNELS_TO_A_FILE = 60
_LONGEST_SILENCE = 45  # seconds; a process that TileLang aborts never answers


def lower(seed: int) -> dict:
    """A kernel's CUDA, and the calls that TileLang's host code would make, as plain data."""
    import tilelang
    from tilelang import tvm

    draft = generate(seed)
    try:
        traced = draft.trace()
        target = tvm.target.Target({"kind": "cuda", "arch": ARCH})
        with target, tvm.transform.PassContext(opt_level=3, config=draft.pass_configs):
            lowered = tilelang.lower(traced.function, target=target)
        source = str(lowered.kernel_source)
        for name in set(re.findall(r"extern __shared__ .*?(\w+)\[\];", source)):
            source = re.sub(rf"\b{name}\b", f"{name}_{seed}", source)  # such a name is one for the whole file
        start = source.index('extern "C"')
        return {
            "seed": seed,
            "hash": draft.hash,
            "header": source[:start],
            "code": source[start:],
            "fast_math": "tl.enable_fast_math" in draft.pass_configs,
            "inputs": {name: array.tobytes() for name, array in draft.inputs.items()},
            **_host_calls(traced, lowered, draft.dynamic_sizes),
        }
    except Exception as error:
        return {"seed": seed, "left_out": "TileLang refuses it", "why": str(error).strip()[-300:]}


def _host_calls(traced, lowered, sizes: dict[str, int]) -> dict:
    from tilelang import tvm

    tirx = tvm.tirx

    def plain(node) -> int | str:
        """A number, or the name of a tensor or of a bulk copy's descriptor."""
        if str(node.dtype) == "handle":
            return str(node.name)
        known = {var: tirx.const(sizes[var.name], var.dtype) for var in tirx.analysis.undefined_vars(node)}
        return int(tvm.arith.Analyzer().simplify(tirx.stmt_functor.substitute(node, known)))

    kernels = {str(each.attrs["global_symbol"]): each for each in lowered.device_mod.functions.values()}
    descriptors, launches = {}, []

    def visit(node) -> None:
        if not isinstance(node, tirx.Call) or getattr(node.op, "name", "") != "tirx.tvm_call_packed":
            return
        name, args = str(node.args[0].value), list(node.args)[1:]
        if name == "__tvm_tensormap_create_tiled":
            descriptors[plain(args[0])] = [plain(each) for each in args[1:]]
        elif name in kernels:
            count, tags = len(kernels[name].params), kernels[name].attrs["tirx.kernel_launch_params"]
            extents = dict(zip(map(str, tags), map(plain, args[count:]), strict=True))
            launches.append(
                {"name": name, "args": [plain(each) for each in args[:count]], "extents": extents}
            )

    for function in lowered.host_mod.functions.values():
        tirx.stmt_functor.post_order_visit(function.body, visit)
    assert len(launches) == len(kernels)
    outputs = {}
    for position in output_positions(traced):
        buffer = traced.function.buffer_map[traced.function.params[position]]
        outputs[str(buffer.name)] = (
            math.prod(map(plain, buffer.shape)) * numpy_type(str(buffer.dtype)).itemsize
        )
    return {"outputs": outputs, "descriptors": descriptors, "launches": launches}


def compile_together(kernels: list[dict]) -> list[tuple[bytes, list[dict]]]:
    """Cubins, each with its kernels. Those that nvcc rejects are left out."""
    from tilelang.contrib import nvcc

    if not kernels:
        return []
    source = kernels[0]["header"] + "".join(
        f'#line 1 "seed_{each["seed"]}.cu"\n{each["code"]}' for each in kernels
    )
    options = [*nvcc.default_compile_options(), "-w", *["--use_fast_math"] * kernels[0]["fast_math"]]
    try:
        return [(bytes(nvcc.compile_cuda(source, "cubin", [f"-arch={ARCH}"], options)), kernels)]
    except RuntimeError as error:
        blamed = set(map(int, re.findall(r"seed_(\d+)\.cu", str(error).rpartition("Compilation error:")[2])))
    innocent = [each for each in kernels if each["seed"] not in blamed]
    if len(innocent) < len(kernels):
        return compile_together(innocent)
    half = len(kernels) // 2
    return compile_together(kernels[:half]) + compile_together(kernels[half:]) if half else []


def _compile_file(kernels: list[dict]) -> tuple[int, list[tuple[bytes, list[dict]]]]:
    return len(kernels), compile_together(kernels)


def _until(deadline: float, processes: int, function: Callable, jobs: list) -> Iterator:
    with multiprocessing.get_context("fork").Pool(processes) as pool:
        results = pool.imap_unordered(function, jobs)
        for _ in jobs:
            try:
                yield results.next(max(0.01, min(deadline - time.monotonic(), _LONGEST_SILENCE)))
            except multiprocessing.TimeoutError:
                return
            if time.monotonic() > deadline:
                return


def build(seeds: range, processes: int, deadline: float) -> dict:
    import tilelang  # before the fork, so that it is imported once
    from tilelang.contrib.nvcc import get_nvcc_compiler

    tilelang.set_log_level("ERROR")
    start, left_out, alike = time.monotonic(), Counter(), defaultdict(list)
    for kernel in _until(start + 0.45 * (deadline - start), processes, lower, list(seeds)):
        if "left_out" in kernel:
            left_out[kernel["left_out"]] += 1
        else:
            # A header can change what a function means, so only kernels with the same ones share a file.
            alike[kernel["header"], kernel["fast_math"]].append(kernel)
    files = []
    for kernels in alike.values():
        count = math.ceil(len(kernels) / _KERNELS_TO_A_FILE)
        files += [kernels[first::count] for first in range(count)]
    print(
        f"{sum(map(len, files))} lowered in {time.monotonic() - start:.0f} s; {len(files)} files", flush=True
    )
    files.sort(key=lambda kernels: -len(kernels[0]["header"]))  # the slowest first
    modules = []
    for given, compiled in _until(deadline, processes, _compile_file, files):
        modules += compiled
        left_out["nvcc refuses it"] += given - sum(len(kernels) for _, kernels in compiled)
    built = sum(len(kernels) for _, kernels in modules)
    left_out["not built in time"] = len(seeds) - built - left_out.total()
    print(f"{built} built in {time.monotonic() - start:.0f} s; left out: {dict(left_out)}", flush=True)
    nvcc = subprocess.run([get_nvcc_compiler(), "--version"], capture_output=True, text=True).stdout
    versions = {"tilelang": tilelang.__version__, "nvcc": "".join(re.findall(r", V([\d.]+)", nvcc))}
    return {
        "modules": modules,
        "left_out": dict(left_out),
        "seeds": len(seeds),
        "arch": ARCH,
        "versions": versions,
    }
