"""T.print, T.device_assert and T.assume."""

from typing import Any

from ...simulator import program as ir
from .buffers import callee
from .values import Values

# As TileLang's own printf has them.
_PRINTED_TYPES = {
    "float16": "half_t",
    "bfloat16": "bfloat16_t",
    "float32": "float",
    "float64": "double",
    "float8_e4m3fn": "fp8_e4_t",
    "float8_e4m3": "fp8_e4_t",
    "float8_e5m2": "fp8_e5_t",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
    "bool": "bool",
}


def _literal(node: Any) -> str:
    return str(node.value).replace("{", "{{").replace("}", "}}")


def _print(translator: Values, call: Any) -> ir.Body:
    message, *rest = list(call.args)[1:]
    template = f"msg='{_literal(message)}' BlockIdx={{}}, ThreadIdx={{}}"
    if not rest:
        return (ir.Print(translator.line, template, ()),)
    dtype = translator.dtype(rest[-1])
    if dtype not in _PRINTED_TYPES:
        raise translator.refuse(f"T.print of {dtype}")
    template, spelling = template + ": ", _PRINTED_TYPES[dtype]
    if callee(call) == "debug_print_buffer_value":
        template += f"buffer={_literal(rest.pop(0))}, index={{}}, "
        spelling = "uint16_t" if dtype == "uint16" else spelling
    template += f"dtype={spelling} value={{{':f' * ('float' in dtype)}}}"
    return (ir.Print(translator.line, template, tuple(map(translator.value, rest))),)


def _assert(translator: Values, call: Any) -> ir.Body:
    condition, *message = call.args
    words = "".join(f": {str(each.value).strip().partition(chr(10))[0].rstrip('.')}" for each in message)
    return (ir.Require(translator.line, translator.value(condition), f"fails its assertion{words}"),)


def assumption(translator: Values, condition: Any) -> ir.Statement:
    assumed = ir.Op("assume", (translator.expr(condition),), "bool", checked=True)
    return ir.Let(translator.line, ir.Var("assumed", "bool"), assumed)


EFFECTS = {
    **dict.fromkeys(("debug_print_var", "debug_print_buffer_value", "debug_print_msg"), _print),
    **dict.fromkeys(("device_assert", "device_assert_with_msg"), _assert),
    # The marks for NVIDIA's profiler.
    **{f"TL_IKET_EVENT{kind}": lambda translator, call: () for kind in ("", "_PAYLOAD_U32", "_PAYLOAD_F32")},
    "assume": lambda translator, call: (assumption(translator, call.args[0]),),
}
