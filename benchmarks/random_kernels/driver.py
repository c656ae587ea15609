"""Launches built kernels through CUDA's driver, as TileLang's host code would. It starts in a fraction of a second."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p

UNWRITTEN_BYTE = 0xA5
_ARENA_BYTES = 1 << 20
_SPACING = 4096
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8  # of CUfunction_attribute


class DriverError(Exception):
    pass


class Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")
        self.device, context, self.arena = c_int(), c_void_p(), c_uint64()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)
        self.call("cuMemAlloc_v2", byref(self.arena), c_size_t(_ARENA_BYTES))

    def call(self, name: str, *args) -> None:
        if status := getattr(self.library, name)(*args):
            raise DriverError(f"{name} gave error {status}")

    def card(self) -> str:
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, 256, self.device)
        return name.value.decode()

    def is_broken(self) -> bool:
        """After a fault, every call in this process fails."""
        return self.library.cuCtxSynchronize() != 0

    def load(self, cubin: bytes) -> c_void_p:
        module = c_void_p()
        self.call("cuModuleLoadData", byref(module), cubin)
        return module

    def run(self, module: c_void_p, kernel: dict) -> list[bytes]:
        """The bytes of each output."""
        blanks = {name: bytes([UNWRITTEN_BYTE]) * size for name, size in kernel["outputs"].items()}
        image, offsets = b"", {}
        for name, contents in (kernel["inputs"] | blanks).items():
            offsets[name] = len(image) + _SPACING
            image += bytes(_SPACING) + contents + bytes(-len(contents) % _SPACING)
        self.call("cuMemcpyHtoD_v2", self.arena, image, c_size_t(len(image)))
        values = {name: c_uint64(self.arena.value + offset) for name, offset in offsets.items()}
        for name, (dtype, rank, tensor, *numbers) in kernel["descriptors"].items():
            values[name] = self._descriptor(dtype, rank, values[tensor], numbers)
        for launch in kernel["launches"]:
            args = [values[each] if isinstance(each, str) else c_int(each) for each in launch["args"]]
            self._launch(module, launch["name"], args, launch["extents"])
        self.call("cuCtxSynchronize")
        after = ctypes.create_string_buffer(len(image))
        self.call("cuMemcpyDtoH_v2", after, self.arena, c_size_t(len(image)))
        return [after.raw[offsets[name] : offsets[name] + size] for name, size in kernel["outputs"].items()]

    def _descriptor(self, dtype: int, rank: int, address: c_uint64, numbers: list[int]) -> ctypes.Array:
        """A CUtensorMap, from the arguments of TileLang's `__tvm_tensormap_create_tiled`."""
        room = ctypes.create_string_buffer(256)
        descriptor = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 128)
        sizes, strides, box, steps = (numbers[part * rank : (part + 1) * rank] for part in range(4))
        wide, narrow = c_uint64 * 5, c_uint32 * 5
        arrays = wide(*sizes), wide(*strides[1:]), narrow(*box), narrow(*steps)
        self.call("cuTensorMapEncodeTiled", descriptor, dtype, rank, address, *arrays, *numbers[4 * rank :])
        return descriptor

    def _launch(self, module: c_void_p, name: str, args: list, extents: dict[str, int]) -> None:
        function, shared = c_void_p(), extents.get("tirx.use_dyn_shared_memory", 0)
        self.call("cuModuleGetFunction", byref(function), module, name.encode())
        if shared:
            self.call("cuFuncSetAttribute", function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        sizes = [extents.get(f"{index}.{axis}", 1) for index in ("blockIdx", "threadIdx") for axis in "xyz"]
        pointers = (c_void_p * len(args))(*map(ctypes.addressof, args))
        self.call("cuLaunchKernel", function, *sizes, shared, None, pointers, None)
