"""From a program and torch tensors to a `Simulation`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .conversions import bit_field, reinterpreted
from .interpreter import Interpreter, Options
from .number_types import bit_width, numpy_type, to_numpy, to_torch
from .program import Allocation, Program, Var
from .record import UNWRITTEN, Simulation
from .storage import Storage


def simulate_program(program: Program, inputs: Sequence[Any], options: Options | None = None) -> Simulation:
    """`inputs` are the run-time arguments, already checked against the program's. They are not changed."""
    interpreter = Interpreter(options or Options())
    storages = interpreter.memory.storages
    given_types: dict[Allocation, torch.dtype] = {}
    for parameter, value in zip(program.inputs, inputs, strict=True):
        if isinstance(parameter, Var):
            interpreter.variables[parameter] = numpy_type(parameter.dtype).type(value), None
            continue
        array = to_numpy(value, parameter.declared_dtype or parameter.dtype)
        declared = zip(
            (*parameter.shape[: array.ndim], *parameter.strides),
            (*array.shape, *value.stride()),
            strict=False,
        )
        for size, actual in declared:
            if isinstance(size, Var):
                interpreter.variables[size] = numpy_type(size.dtype).type(actual), None
        if parameter.declared_dtype:
            places = range(interpreter.number(parameter.shape[-1]))
            array = np.stack([bit_field(array, place, numpy_type(parameter.dtype)) for place in places], -1)
        storage = storages[parameter] = Storage(parameter, array.shape)
        storage.values, storage.marks = array.ravel(), None
        given_types[parameter] = value.dtype
    for allocation in (*program.outputs, *program.workspaces):
        storages[allocation] = Storage(allocation, tuple(map(interpreter.number, allocation.shape)))
    tensors = list(storages.values())
    with np.errstate(all="ignore"):
        interpreter.execute(program.body)

    def contents(allocation: Allocation) -> torch.Tensor:
        array = storages[allocation].values.reshape(storages[allocation].shape)
        if allocation.declared_dtype:
            array = reinterpreted(list(np.moveaxis(array, -1, 0)), numpy_type(allocation.declared_dtype))
        tensor = to_torch(array)
        return tensor.view(given_types.get(allocation, tensor.dtype))

    given = [parameter for parameter in program.inputs if isinstance(parameter, Allocation)]
    in_output = np.uint64(0)
    for allocation in (*given, *program.outputs):
        if (marks := storages[allocation].marks) is not None:
            in_output |= np.bitwise_or.reduce(marks)
    outputs = tuple(map(contents, program.outputs))
    return Simulation(
        result=outputs[0] if len(outputs) == 1 else outputs or None,
        inputs_after=[contents(allocation) for allocation in given],
        input_names=[allocation.name for allocation in given],
        output_names=[allocation.name for allocation in program.outputs],
        blocks=interpreter.blocks,
        reads={each.allocation.name: each.reads.reshape(each.shape) for each in tensors},
        writes={each.allocation.name: each.writes.reshape(each.shape) for each in tensors},
        written_by={each.allocation.name: each.written_by.reshape(each.shape) for each in tensors},
        bytes_read=sum(int(each.reads.sum()) * bit_width(each.values.dtype) // 8 for each in tensors),
        bytes_written=sum(int(each.writes.sum()) * bit_width(each.values.dtype) // 8 for each in tensors),
        hazards=interpreter.memory.log.finish(in_output & ~UNWRITTEN),
        work=interpreter.work,
        printed=interpreter.printout.lines(),
    )
