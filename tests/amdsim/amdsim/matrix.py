"""The matrix instructions that add a 16 x 16 x 16 product of 16-bit floats to f32 sums."""

import re

from .decoder import Instruction
from .errors import Fault
from .floats import bf16, f16, f32, f32_bits
from .operands import Type, constant, find_register, register
from .wave import Step, Wave

NAME = re.compile(r"v_(mfma|wmma)_f32_16x16x16_?(b?f16)")
SIDE = 16


def build(instruction: Instruction) -> Step:
    match = NAME.fullmatch(instruction.name)
    if match is None:
        raise Fault("unsupported matrix instruction")
    instruction.allow(set())
    is_wmma, decode = match[1] == "wmma", f16 if match[2] == "f16" else bf16
    result, left, right = map(register, instruction.operands[:3])
    added = find_register(instruction.operands[3])
    uniform = 0 if added else constant(instruction.operands[3], Type("f", 32))

    def lines(wave: Wave, first: int, length: int) -> list[list[float]]:
        """An operand's rows or columns. Each has every sixteenth lane, and those go on where the last left off."""
        words = [
            [wave.vgprs[first + at][lane] for lane in range(line, wave.size, SIDE) for at in range(length)]
            for line in range(SIDE)
        ]
        if is_wmma and any(each[:length] != each[length:] for each in words):
            raise Fault("the two halves of the wave must hold the same operand")
        return [[decode(word >> shift & 0xFFFF) for word in each[:8] for shift in (0, 16)] for each in words]

    def step(wave: Wave) -> None:
        if len(wave.active()) != wave.size:
            raise Fault("a matrix instruction needs every lane")
        rows, columns = (lines(wave, operand.first, operand.length) for operand in (left, right))

        def total(at: int, lane: int) -> int:
            row = 2 * at + lane // SIDE if is_wmma else 4 * (lane // SIDE) + at
            before = f32(wave.vgprs[added.first + at][lane] if added else uniform)
            return f32_bits(before + sum(x * y for x, y in zip(rows[row], columns[lane % SIDE])))

        sums = [[total(at, lane) for lane in range(wave.size)] for at in range(result.length)]
        wave.vgprs[result.first : result.first + result.length] = sums

    return step
