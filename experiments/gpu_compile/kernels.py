"""Reads the kernels of a compiled program, and the memory that each moves, from XLA's text."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

COMPUTATION = re.compile(r"^(ENTRY )?(%\S+) \(.*\{\n((?:  .*\n)*)\}", re.M)
INSTRUCTION = re.compile(r"  (?:ROOT )?(%\S+) = (.*?) ([a-z][a-z-]*)\(([^)]*)\)(.*)")
ARRAY = re.compile(r"\b(pred|[a-z]+(\d+))\[([\d,]*)\]")
# These only name memory or direct the program.
NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "partition-id", "after-all")
CONTROL = ("while", "conditional", "call")
# These read a part of their first operand, and these write a part of it in place.
PARTIAL_READS = ("slice", "dynamic-slice", "gather")
UPDATE_OPERAND = {"dynamic-update-slice": 1, "scatter": 2}


class Instruction(NamedTuple):
    bytes: int
    operation: str
    operands: list[str]
    attributes: str


Computation = dict[str, Instruction]


class Kernel(NamedTuple):
    """A kernel or a call of a library.

    Attributes:
        bytes: what one launch reads and writes, if no cache holds any of it.
        loops: the loops around it from the outside in, each by its place in the source.
    """

    name: str
    bytes: int
    loops: tuple[str, ...]


class CompiledText:
    """The parsed text of a compiled program."""

    def __init__(self, text: str) -> None:
        self.computations: dict[str, Computation] = {}
        for entry, name, body in COMPUTATION.findall(text):
            self.computations["ENTRY" if entry else name] = {
                result: Instruction(_bytes(shape), operation, re.findall(r"%[^\s,]+", operands), attributes)
                for result, shape, operation, operands, attributes in INSTRUCTION.findall(body)
            }

    def loop_count(self) -> int:
        instructions = (member for body in self.computations.values() for member in body.values())
        return sum(instruction.operation == "while" for instruction in instructions)

    def kernels(self, name: str = "ENTRY", loops: tuple[str, ...] = ()) -> Iterator[Kernel]:
        computation = self.computations[name]
        for result, instruction in computation.items():
            if instruction.operation in CONTROL:
                inner = (*loops, _source(instruction)) if instruction.operation == "while" else loops
                for called in self._called(instruction):
                    yield from self.kernels(called, inner)
            elif instruction.operation == "fusion":
                (fused,) = self._called(instruction)
                yield Kernel(result, _fusion_bytes(self.computations[fused]), loops)
            elif instruction.operation not in NO_KERNEL:
                read = sum(computation[operand].bytes for operand in instruction.operands)
                yield Kernel(result, read + instruction.bytes, loops)

    def _called(self, instruction: Instruction) -> list[str]:
        return [name for name in re.findall(r"%[\w.-]+", instruction.attributes) if name in self.computations]


def _bytes(shape: str) -> int:
    """Return the size of an array, or of a tuple of arrays."""
    return sum(
        int(bits or 8) * math.prod(int(length) for length in lengths.split(",") if length) // 8
        for _, bits, lengths in ARRAY.findall(shape)
    )


def _source(instruction: Instruction) -> str:
    match = re.search(r'op_name="([^"]*)"', instruction.attributes)
    return match[1] if match else ""


def _fusion_bytes(fused: Computation) -> int:
    parameters = [name for name, instruction in fused.items() if instruction.operation == "parameter"]
    root = list(fused)[-1]
    return sum(_bytes_read(fused, name) for name in parameters) + _bytes_written(fused, root)


def _bytes_read(fused: Computation, name: str) -> int:
    read = 0
    for result, user in fused.items():
        if name not in user.operands:
            continue
        is_first = name == user.operands[0]
        if user.operation == "bitcast":
            read += _bytes_read(fused, result)
        elif is_first and user.operation in PARTIAL_READS:
            read += user.bytes
        elif is_first and user.operation in UPDATE_OPERAND:
            read += _bytes_written(fused, result)
        else:
            read += fused[name].bytes
    return min(read, fused[name].bytes)


def _bytes_written(fused: Computation, name: str) -> int:
    instruction = fused[name]
    if instruction.operation in ("tuple", "bitcast"):
        return sum(_bytes_written(fused, operand) for operand in instruction.operands)
    if instruction.operation in UPDATE_OPERAND:
        update = instruction.operands[UPDATE_OPERAND[instruction.operation]]
        return min(fused[update].bytes, instruction.bytes)
    return instruction.bytes
