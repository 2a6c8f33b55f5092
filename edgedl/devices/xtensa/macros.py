"""Assembler macros that teach Debian's assembler, made for the ESP8266, the ESP32s' instructions.

They come from the simulator's table, and refuse the operands that Espressif's assembler would.
"""

from collections.abc import Iterator

from edgedl._xtensa import Instruction, Operand, instructions

_REGISTERS = {"a": 16, "q": 8, "m": 4, "f": 16, "b": 16}


def assembler_macros() -> str:
    lines = [".set .Laregister_sp, 1"]
    for kind, count in _REGISTERS.items():
        lines += [f".set .L{kind}register_{kind}{number}, {number}" for number in range(count)]
    for instruction in instructions():
        if instruction.core != "lx106":
            lines += _macro(instruction)
    return "\n".join([*lines, ""])


def _macro(instruction: Instruction) -> Iterator[str]:
    name, operands = instruction.mnemonic, instruction.operands
    parameters = [f"operand{index}" for index in range(len(operands))]
    yield f".macro {name} {', '.join(f'{parameter}:req' for parameter in parameters)}"
    if name.startswith("call") and operands[0].role == "l":
        # The linker cannot relocate an instruction that it does not know: this is the long form.
        rotation = name.removeprefix("call")
        yield from (f"movi a{rotation}, \\operand0", f"callx{rotation} a{rotation}", ".endm")
        return

    yield f".set .Lword, {instruction.bits}"
    parts = [f"(.Lword >> {8 * index}) & 255" for index in range(instruction.size)]
    for operand, parameter in zip(operands, parameters, strict=True):
        if operand.role == "l":  # always the third byte, and not known before the end of the file
            parts[2] = f"\\{parameter} - . - 2"
        else:
            yield from _field(name, operand, f"\\{parameter}")
    yield from (f".byte {', '.join(parts)}", ".endm")


def _field(name: str, operand: Operand, text: str) -> Iterator[str]:
    width, scale, bias = len(operand.bits), operand.scale, operand.bias
    if operand.kind in _REGISTERS:
        number = f".L{operand.kind}register_{text}"
        yield from _refusal(f".ifndef {number}", name, text, f"one of the {operand.kind} registers")
        field, wrong = f"{number} - {bias}", f".if ({number} - {bias}) >> {width}"
        wanted = f"from {operand.kind}{bias} to {operand.kind}{bias + 2**width - 1}"
    else:
        lowest = bias - (scale << width - 1 if operand.kind == "s" else 0)
        highest = lowest + scale * (2**width - 1)
        field = f"(({text}) - {bias}) / {scale}"
        wrong = f".if (({text}) < {lowest}) || (({text}) > {highest}) || (({text}) % {scale})"
        wanted = f"from {lowest} to {highest} in steps of {scale}"
    yield from _refusal(wrong, name, text, wanted)
    for place, bit in enumerate(reversed(operand.bits)):
        yield f".set .Lword, .Lword | (((({field}) >> {place}) & 1) << {bit})"


def _refusal(condition: str, name: str, text: str, wanted: str) -> list[str]:
    return [condition, f'.error "{name}: {text} must be {wanted}"', ".exitm", ".endif"]
