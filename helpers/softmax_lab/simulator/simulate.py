"""From a program and torch tensors to a `Simulation`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .arithmetic import numpy_type, to_numpy, to_torch
from .interpreter import Interpreter, Options
from .memory import Storage
from .program import Allocation, Program, Var
from .record import UNWRITTEN, Simulation


def simulate_program(program: Program, inputs: Sequence[Any], options: Options | None = None) -> Simulation:
    """`inputs` are the run-time arguments, already checked against the program's. They are not changed."""
    interpreter = Interpreter(options or Options())
    storages = interpreter.memory.storages
    for parameter, value in zip(program.inputs, inputs, strict=True):
        if isinstance(parameter, Var):
            interpreter.variables[parameter] = numpy_type(parameter.dtype).type(value), None
            continue
        for size, actual in zip(parameter.shape, value.shape, strict=True):
            if isinstance(size, Var):
                interpreter.variables[size] = numpy_type(size.dtype).type(actual), None
        storage = storages[parameter] = Storage(parameter, tuple(value.shape))
        storage.values, storage.marks = to_numpy(value).ravel(), None
    for allocation in (*program.outputs, *program.workspaces):
        storages[allocation] = Storage(allocation, tuple(map(interpreter.number, allocation.shape)))
    tensors = list(storages.values())
    with np.errstate(all="ignore"):
        interpreter.execute(program.body)

    def contents(allocation: Allocation) -> torch.Tensor:
        return to_torch(storages[allocation].values.reshape(storages[allocation].shape))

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
        bytes_read=sum(int(each.reads.sum()) * each.values.itemsize for each in tensors),
        bytes_written=sum(int(each.writes.sum()) * each.values.itemsize for each in tensors),
        hazards=interpreter.memory.log.finish(in_output & ~UNWRITTEN),
        work=interpreter.work,
    )
