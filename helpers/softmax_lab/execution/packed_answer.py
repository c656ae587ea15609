"""Keeps an answer that is more than its text, such as a closure or one that uses a class or a large tensor.

Whatever can be sent to the worker can be packed, so every answer that passes can be kept.
"""

import base64
import hashlib
import io
import linecache
import marshal
import pickle
import pkgutil
import sys
import textwrap
import types
import zlib
from collections.abc import Iterator
from functools import cache
from typing import IO, Any

from ..ninetoothed_bridge import library as ninetoothed
from ..tilelang_bridge.pickling import decorate
from . import shipping
from .public_names import PACKAGE, public_module

VERSION = 1


class _Packer(shipping.Packer):
    """Bytecode lasts only as long as one version of Python, so code is kept as a place in its source."""

    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.texts: dict[str, str] = {}

    def persistent_id(self, item: Any) -> str | None:
        """Stands for a part of this package, which pickle would name by its inner module."""
        if not isinstance(item, types.FunctionType | type) and not shipping.is_cached_function(item):
            return None
        if home := public_module(item):
            return f"{home}:{item.__name__}"
        return next((word for word, step in _STEPS.items() if step is item), None)

    def reducer_override(self, item: Any) -> Any:
        if ninetoothed.is_kernel(item):
            return ninetoothed.rebuild_kernel, ninetoothed.recipe(item)[:2]
        if not isinstance(item, types.CodeType):
            return super().reducer_override(item)
        text = "".join(linecache.getlines(item.co_filename))
        text = self.texts.setdefault(text, text)  # one object, which pickle writes once
        namesakes = _code_named(text, item.co_name, item.co_firstlineno)
        if not namesakes:
            return from_bytecode, (sys.implementation.cache_tag, marshal.dumps(item))
        shared = [len({*each.co_positions()} & {*item.co_positions()}) for each in namesakes]
        return from_source, (text, item.co_name, item.co_firstlineno, shared.index(max(shared)))


def _walk(code: types.CodeType) -> Iterator[types.CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield inner
            yield from _walk(inner)


@cache
def _code_named(text: str, name: str, line: int) -> list[types.CodeType]:
    filename = f"/stored answers/{hashlib.sha256(text.encode()).hexdigest()[:8]}.py"
    shipping.remember_source(filename, text.splitlines(keepends=True))
    try:
        whole = compile(text, filename, "exec", dont_inherit=True)
    except SyntaxError:
        return []
    return [code for code in _walk(whole) if (code.co_name, code.co_firstlineno) == (name, line)]


def from_source(text: str, name: str, line: int, index: int) -> types.CodeType:
    return _code_named(text, name, line)[index]


def from_bytecode(python: str, data: bytes) -> Any:
    """For code that never had a source, such as a dataclass's `__init__`."""
    if python != sys.implementation.cache_tag:
        raise ValueError(f"it was stored by another Python, {python}")
    return marshal.loads(data)


# Stored answers hold these words.
_STEPS = {
    "remake": shipping.remake,
    "decorate": decorate,
    "from_source": from_source,
    "from_bytecode": from_bytecode,
}


class _Unpacker(pickle.Unpickler):
    def persistent_load(self, name: str) -> Any:
        return _STEPS.get(name) or pkgutil.resolve_name(name)


def packed_source(name: str, answer: Any) -> str:
    stream = io.BytesIO()
    packer = _Packer(stream)
    with shipping.by_value([answer]):
        packer.dump(answer)
    cells = textwrap.indent("\n\n".join(packer.texts), "# ", lambda _: True)
    data = base64.encodebytes(zlib.compress(stream.getvalue())).decode()
    return (
        f"# It uses values that cannot be written as code, so it is packed. It came from:\n#\n{cells}\n"
        f'from {PACKAGE} import unpack_answer\n\n{name} = unpack_answer({VERSION}, """\n{data}""")\n'
    )


def unpack_answer(version: int, text: str) -> Any:
    """A stored answer calls this."""
    if version != VERSION:
        raise ValueError("it was packed by a later version of the course")
    data = zlib.decompress(base64.b64decode(text))
    if b"ninetoothed" in data:
        ninetoothed.available()
    return _Unpacker(io.BytesIO(data)).load()
