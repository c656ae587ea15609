"""Does NVIDIA's compiler move a read of global memory before the barrier that should precede it?

TileLang declares each tensor `__restrict__`, and the compiler then takes it that no barrier changes one. Where one
thread stores a value and all read it after the barrier, it may give the others a load of their own beside that store.
"""

import re
from collections.abc import Sequence

from . import nvrtc
from .nvrtc_input import for_nvrtc, header_options

_LOAD = re.compile(r"\bld\.global(?!\S*\.nc)\S*\s+(\S+|\{.*?\}), (\[.*?\])")
_STORE = re.compile(r"\bst\.global\S*\s+(\[.*?\]), (.*?);")


def _loads_beside_stores(source: str, arch: str, flags: Sequence[str]) -> tuple[int, int]:
    """With no barrier between: the pairs that have one address, and those that have one register for the value."""
    options = [*header_options(nvrtc.headers()), f"--gpu-architecture={arch}", *flags]
    by_address = by_register = 0
    for stretch in re.split(r"\bbar(?:rier)?\.\S*sync", nvrtc.compile_source(for_nvrtc(source), options).ptx):
        loads, stores = _LOAD.findall(stretch), _STORE.findall(stretch)
        by_address += len({address for _, address in loads} & {address for address, _ in stores})
        by_register += len({register for register, _ in loads} & {register for _, register in stores})
    return by_address, by_register


def moves_a_read(source: str, tensor: str, arch: str, flags: Sequence[str]) -> bool | None:
    """Whether such pairs appear only because `tensor` is `__restrict__`. None where there is no NVRTC to ask."""
    if not nvrtc.headers():
        return None
    by_address, by_register = _loads_beside_stores(source, arch, flags)
    if not by_address and not by_register:
        return False
    plain = re.sub(rf"__restrict__ (?={re.escape(tensor)}\b)", "", source)
    plain_by_address, plain_by_register = _loads_beside_stores(plain, arch, flags)
    return (by_address > 0 and not plain_by_address) or by_register > plain_by_register
