"""Names that Python allows and CUDA C++ does not. TileLang renames a few, such as `int` and `max`, but not these."""

import re
from collections.abc import Mapping

from ..errors import DoesNotCompile
from ..simulator.program import Line

_KEYWORDS = """
alignas alignof and_eq asm auto bitand bitor bool catch char8_t char16_t char32_t co_await co_return co_yield compl
concept const const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export false friend inline
mutable namespace new noexcept not_eq nullptr operator or_eq private protected public reinterpret_cast requires signed
sizeof static static_assert static_cast template this thread_local throw true typeid typename typeof using virtual
volatile wchar_t xor xor_eq
"""
# Of the thousands that the headers define, those that a kernel's author might choose.
_MACROS = """
uint uchar ushort errno NULL EOF NAN SNAN INFINITY MAXFLOAT HUGE_VAL BUFSIZ EDOM ERANGE RAND_MAX SIZE_MAX
M_(E|PI|PI_2|PI_4|LN2|LN10|LOG2E|LOG10E|SQRT2) (FLT|DBL)_(MIN|MAX|EPSILON) U?(CHAR|SHRT|INT|LONG)_(MIN|MAX) CUDART_\\w+
"""
# A variable may have one of these names, unless the code after it needs what the name meant before.
_BUILT_IN = """
threadIdx blockIdx half_t bfloat16_t half2 u?int(8|16|32|64)_t
(make_)?(u?(char|short|int|long|longlong)|float|double)[1-4]
h(exp|log|sqrt|rsqrt|sin|cos|tanh)(2|10)?
"""
_TAKEN = re.compile("|".join((_KEYWORDS + _MACROS).split()))
_SHADOWED = re.compile("|".join(_BUILT_IN.split()))
_DECLARED = re.compile(
    r"\b(?:(?:float|double|u?(?:int|char|short|longlong))\d?|bool|\w+_t|void|__restrict__)\*? (\w+)(?=\[| =|,|\)|;)"
)


def is_suspect(name: str) -> bool:
    return bool(_TAKEN.fullmatch(name) or _SHADOWED.fullmatch(name))


def require_usable_names(source: str, lines: Mapping[str, Line] | None = None) -> None:
    """Many a name never reaches the CUDA `source`, and so does no harm. `lines` says where each was given."""
    for declared in _DECLARED.finditer(source):
        name = declared[1]
        if lines is not None and name not in lines:
            continue
        needed = re.compile(rf"\b{name}(?:\.[xyz]|\(|\*| \w)")
        if _TAKEN.fullmatch(name) or (_SHADOWED.fullmatch(name) and needed.search(source, declared.end())):
            raise DoesNotCompile(
                f"TileLang keeps your names in the CUDA C++ that it writes, and there `{name}` already means "
                "something else. Choose another name.",
                lines[name] or None if lines else None,
            )
