"""On PYTHONPATH, this takes away what a Mac lacks: Triton, NineToothed and TileLang's CUDA passes."""

import sys
from importlib.machinery import PathFinder

sys.modules["triton"] = sys.modules["ninetoothed"] = None

# The functions that TileLang's Linux wheel registers and its macOS wheel does not hold.
CUDA_ONLY = (
    "tl.cuda.transform.",
    "target.build.tilelang_cuda",
    "target.build.tilelang_cutedsl",
    "tl.get_tcgen5",
)


class WithoutCudaPasses:
    """TileLang binds its passes as it is imported, so they must go once its library is loaded, and before that."""

    def find_spec(self, name, path, target=None):
        if name == "tilelang._ffi_api" or name.startswith("tilelang.cuda"):
            from tvm_ffi import registry

            for function in registry.list_global_func_names():
                if function.startswith(CUDA_ONLY):
                    registry.remove_global_func(function)
        return None


sys.meta_path.insert(sys.meta_path.index(PathFinder), WithoutCudaPasses())
