"""From TileLang's IR to the simulator's. Whatever these modules do not list is refused by name."""

from ...simulator.program import Program
from ..tracing import Traced
from .statements import Translator


def to_program(traced: Traced, arch: str = "sm_90") -> Program:
    return Translator(traced, arch).program()
