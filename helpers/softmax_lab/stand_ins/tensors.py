"""CUDA tensors without CUDA: CPU tensors whose storage has a mark, and that say they are on cuda:0."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device, _pytree

from ..simulator.storage import MAX_ELEMENTS
from .activity import activity
from .stopping import NotSimulated

GPU = torch.device("cuda", 0)
# More than a kernel may take, because benchmarks make a buffer of this many bytes to flush the L2 cache.
MOST_TENSOR_ELEMENTS = 2**28

_MARK = "_stands_for_cuda"
_T = torch.Tensor
_ANSWERS_ON_GPU: dict[Any, Any] = {
    _T.device.__get__: GPU,  # type: ignore[attr-defined]
    _T.is_cuda.__get__: True,  # type: ignore[attr-defined]
    _T.is_cpu.__get__: False,  # type: ignore[attr-defined]
    _T.get_device: 0,
    _T.record_stream: None,
}
_UNFILLED = {torch.empty, torch.empty_like, torch.empty_strided, _T.new_empty, _T.new_empty_strided}
_SIZED = {torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn, torch.randint}
_DIVISIONS = {torch.div, _T.div, _T.__truediv__}
_PRODUCTS = {
    *(torch.matmul, torch.mm, torch.bmm, torch.addmm, torch.baddbmm, torch.einsum, torch.conv2d),
    *(_T.matmul, _T.__matmul__, _T.mm, _T.bmm, torch.nn.functional.linear),
}


def _storage(tensor: torch.Tensor) -> Any:
    try:
        return tensor.untyped_storage()
    except RuntimeError:  # sparse tensors, and those inside torch.vmap, have none
        return None


def is_on_gpu(tensor: torch.Tensor) -> bool:
    return getattr(_storage(tensor), _MARK, False)


def any_on_gpu(value: Any) -> bool:
    return any(map(is_on_gpu, _tensors(value)))


def put_on_gpu(value: Any) -> Any:
    """Marks the tensors in `value`, and so every view of them."""
    for tensor in _tensors(value):
        if (storage := _storage(tensor)) is not None and not tensor.is_meta:
            setattr(storage, _MARK, True)
    return value


def spoil(tensor: torch.Tensor) -> torch.Tensor:
    """Fills memory that nothing wrote with NaN, or the largest integer, so that it is never right by luck."""
    if tensor.numel() <= MAX_ELEMENTS and _storage(tensor) is not None:
        bits = torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage())
        if tensor.dtype in (torch.int8, torch.int16, torch.int32, torch.int64):
            bits.view(tensor.dtype).fill_(torch.iinfo(tensor.dtype).max)
        else:
            bits.fill_(1 if tensor.dtype == torch.bool else 255)
    return tensor


def _tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            if isinstance(item, torch.Tensor | tuple | list):
                yield from _tensors(item)


def names_gpu(device: Any) -> bool:
    """Raises, as CUDA does, for a second card."""
    named = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if named.type == "cuda" and named.index:
        raise RuntimeError(
            f"CUDA error: invalid device ordinal. The simulator has one GPU, cuda:0, and no {named}."
        )
    return named.type == "cuda"


def _moved(tensor: torch.Tensor, device: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
    to_gpu = names_gpu(device)
    if to_gpu and not is_on_gpu(tensor):
        _require_room(tensor.shape)
    moved = tensor.to("cpu" if to_gpu else device, *args, **kwargs)
    if moved is tensor and to_gpu != is_on_gpu(tensor):
        moved = tensor.clone()
    return put_on_gpu(moved) if to_gpu else moved


def _to(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    if args and isinstance(args[0], torch.Tensor):
        args = (_device_of(args[0]), args[0].dtype, *args[1:])
    if args and isinstance(args[0], str | int | torch.device):
        return _moved(tensor, *args, **kwargs)
    device = kwargs.pop("device", None)
    args = args[1:] if args and args[0] is None else args
    return _moved(tensor, _device_of(tensor) if device is None else device, *args, **kwargs)


def _cuda(
    tensor: torch.Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any
) -> torch.Tensor:
    return _moved(tensor, GPU if device is None else device, **kwargs)


def _device_of(tensor: torch.Tensor) -> torch.device:
    return GPU if is_on_gpu(tensor) else tensor.device


def _named_device(*args: Any, **kwargs: Any) -> torch.device:
    is_number = len(args) == 1 and isinstance(args[0], int)
    return torch.device("cuda", *args) if is_number else torch.device(*args, **kwargs)


_REPLACED: dict[Any, Callable[..., Any]] = {
    _T.to: _to,
    _T.cuda: _cuda,
    _T.cpu: lambda tensor, **kwargs: _moved(tensor, "cpu", **kwargs),
    _T.type_as: _to,
    _T.pin_memory: lambda tensor, device=None: tensor.clone(),
    torch.device: _named_device,
    torch._C._nn._parse_to: torch._C._nn._parse_to,
}


def _require_room(sizes: Any) -> None:
    if all(isinstance(size, int) for size in sizes) and math.prod(sizes) > MOST_TENSOR_ELEMENTS:
        raise NotSimulated(
            f"A CUDA tensor of shape {tuple(sizes)} has {math.prod(sizes):,} elements. The simulator's limit is "
            f"{MOST_TENSOR_ELEMENTS:,} for any tensor, and {MAX_ELEMENTS:,} for a kernel's. Try smaller sizes."
        )


def _made_on(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call with `device=`."""
    to_gpu = names_gpu(kwargs["device"])
    if to_gpu and function in _SIZED:
        _require_room(
            kwargs.get("size") or next((each for each in args if isinstance(each, tuple | list)), args)
        )
    result = function(*args, **(kwargs | {"device": "cpu"} if to_gpu else kwargs))
    if function in (torch.as_tensor, torch.asarray) and to_gpu != is_on_gpu(result):
        result = result.clone()  # it may share the memory of what it was made from
    if to_gpu:
        activity.operations += 1
        put_on_gpu(spoil(result) if function in _UNFILLED else result)
    return result


def _summed_in_float32(
    function: Any, args: tuple[Any, ...], dtype: torch.dtype, kwargs: dict[str, Any]
) -> Any:
    """As a GPU sums a 16-bit product. Many CPUs are also a hundred times faster so."""
    return function(*_pytree.tree_map_only(torch.Tensor, _T.float, args), **kwargs).to(dtype)


def _divides_by_number(dividend: Any, divisor: Any) -> bool:
    return isinstance(divisor, int | float) and divisor != 0 and dividend.is_floating_point()


def _computed_on_gpu(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], operands: list[torch.Tensor]
) -> Any:
    activity.operations += 1
    dtypes = {each.dtype for each in operands} if function in _PRODUCTS else set()
    is_plain = not list(_tensors([*kwargs.values()])) and not torch.is_autocast_enabled("cpu")
    if dtypes in ({torch.float16}, {torch.bfloat16}) and is_plain:
        result = _summed_in_float32(function, args, dtypes.pop(), kwargs)
    elif function in _DIVISIONS and not kwargs and _divides_by_number(*args):
        # torch's CUDA code multiplies by the reciprocal, and tests of quantisation hang on that last bit.
        result = args[0] * (1 / args[1])
    else:
        result = function(*args, **kwargs)
    given = [_storage(each) for each in operands]
    put_on_gpu([each for each in _tensors(result) if not any(_storage(each) is old for old in given)])
    return spoil(result) if function in _UNFILLED else result


class CudaTensors(TorchFunctionMode):
    """What is made on "cuda", moved there or computed from what is there gets the mark."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        __tracebackhide__ = True
        kwargs = {name: value for name, value in (kwargs or {}).items() if name != "pin_memory"}
        if func in _ANSWERS_ON_GPU and is_on_gpu(args[0]):
            return _ANSWERS_ON_GPU[func]
        if func in _REPLACED:
            result = _REPLACED[func](*args, **kwargs)
            activity.operations += any_on_gpu([args, result])
            return result
        if kwargs.get("device") is not None:
            return _made_on(func, args, kwargs)
        operands = list(_tensors([args, *kwargs.values()]))
        if any_on_gpu(operands):
            return _computed_on_gpu(func, args, kwargs, operands)
        return func(*args, **kwargs)


def _on_default_device(context: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """torch keeps the mode of `set_default_device` below all others, where "cuda" would reach the real thing."""
    kwargs = kwargs or {}
    if func in _device._device_constructors() and kwargs.get("device") is None:
        return _made_on(func, args, kwargs | {"device": context.device})
    return func(*args, **kwargs)


def _loaded(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    setattr(storage, _MARK, True)
    return storage


def install() -> None:
    _device.DeviceContext.__torch_function__ = _on_default_device  # type: ignore[method-assign, assignment]
    torch.serialization.register_package(0, lambda storage: None, _loaded)
    CudaTensors().__enter__()
