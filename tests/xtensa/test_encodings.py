"""The table of instructions, and the macros made from it, against capstone's disassembler."""

import random

import capstone
import pytest

from edgedl import DeviceError
from edgedl._xtensa import decode, instructions
from tests.support.xtensa import assemble, needs_assembler

CAPSTONE = capstone.Cs(capstone.CS_ARCH_XTENSA, capstone.CS_MODE_XTENSA_ESP32S3)
# What capstone cannot decode. These are from Tensilica's tables in Espressif's xtensa-overlays.
OTHERS = {
    "ld.qr q7, a1, 32": 0xFDA214,
    "st.qr q1, a8, -80": 0xCDEB84,
    "salt a3, a6, a5": 0x723650,
    "saltu a1, a6, a5": 0x621650,
    "ssa8b a9": 0x403900,
    "nop.n": 0xF03D,
    "beqz.n a1, .+39": 0x31AC,
    "bnez.n a12, .+42": 0x6CEC,
}
# capstone shows a special register as an operand, and l32r's target in place of its offset.
_SKIPPED = (*(line.split()[0] + " " for line in OTHERS), "rsr.", "wsr.", "l32r ")
OPERANDS = {row.mnemonic: row.operands for row in instructions()}
ROWS = [row for row in instructions() if not f"{row.mnemonic} ".startswith(_SKIPPED)]


def words_of(row):
    """Each bit of the operands by itself, which pins the layout, and some at random."""
    bits = [1 << bit for operand in row.operands for bit in operand.bits]
    rng = random.Random(row.mnemonic)
    mixed = [sum(bit for bit in bits if rng.random() < 0.5) for _ in range(2)]
    words = [row.bits | extra for extra in (*bits, *mixed, sum(bits))]
    # slli has no shift by 32, although its field could say so.
    return [word for word in words if decode(word)[1][-1:] != [32] or row.mnemonic != "slli"]


def ours(word):
    mnemonic, values = decode(word)
    operands = [
        f".{value + 4:+}" if each.role == "l" else f"{each.kind * (each.kind in 'aqmfb')}{value}"
        for each, value in zip(OPERANDS[mnemonic], values, strict=True)
    ]
    return f"{mnemonic} {', '.join(operands)}".strip()


def theirs(word, mnemonic):
    def plain(text):
        if text.startswith("."):
            return f".{int(text[1:].strip() or '0', 0):+}"
        return text if text[0] in "aqmfb" else str(int(text, 0))

    ((_, size, name, text),) = CAPSTONE.disasm_lite(word.to_bytes(4, "little"), 1 << 20, 1)
    assert name == mnemonic[:31]  # which is all that it has room for
    return f"{mnemonic} {', '.join(map(plain, filter(None, text.split(', '))))}".strip(), size


def test_the_decoder_agrees_with_capstone():
    assert len(ROWS) > 390
    for row in ROWS:
        for word in words_of(row):
            assert (ours(word), row.size) == theirs(word, row.mnemonic)


def test_the_decoder_knows_what_capstone_does_not():
    assert [ours(word) for word in OTHERS.values()] == list(OTHERS)


@needs_assembler
def test_the_macros_assemble_what_capstone_reads():
    rows = [row for row in ROWS if row.core != "lx106" and not row.mnemonic.startswith("call")]
    lines = [
        (theirs(word, row.mnemonic)[0], word.to_bytes(row.size, "little"))
        for row in rows
        if all(operand.role != "l" for operand in row.operands)
        for word in words_of(row)[-3:]
    ]
    lines += [(line, word.to_bytes(3, "little")) for line, word in list(OTHERS.items())[:4]]
    code, _ = assemble("\n".join(line for line, _ in lines))
    for line, expected in lines:
        assert code[: len(expected)] == expected, line
        code = code[len(expected) :]


@needs_assembler
def test_a_loop_holds_256_bytes():
    code, _ = assemble("LOOPGTZ a3, 1f; .rept 128; nop.n; .endr; 1: ret")
    assert theirs(int.from_bytes(code[:3], "little"), "loopgtz")[0] == "loopgtz a3, .+259"
    with pytest.raises(DeviceError, match="too large"):
        assemble("loopgtz a3, 1f; .rept 127; nop.n; .endr; _nop; 1: ret")


@needs_assembler
@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("ee.vld.128.ip q0, a2, 8", "8 must be from -2048 to 2032 in steps of 16"),
        ("ee.vmulas.s8.accx.ld.ip q0, a2, 512, q1, q2", "512 must be from -512 to 496"),
        ("ee.vldbc.8.ip q0, a2, -1", "-1 must be from 0 to 127"),
        ("clamps a2, a2, 6", "6 must be from 7 to 22"),
        ("ee.zero.q q8", "q8 must be one of the q registers"),
        ("ee.vld.128.xp q0, a2, 16", "16 must be one of the a registers"),
        ("mula.dd.ll.ldinc m0, a2, m0, m1", "m1 must be from m2 to m3"),
        ("ee.andq q0, q1", "Missing value"),
    ],
)
def test_a_bad_operand_is_refused(line, complaint):
    with pytest.raises(DeviceError, match=complaint):
        assemble(line)
