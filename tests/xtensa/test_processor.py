"""The simulator's calls, loops, stalls and faults, and the scalars that the lx106 lacks.

The app, which tests/devices/test_qemu.py holds to QEMU, covers the rest.
"""

import struct

import numpy as np
import pytest

from tests.support.xtensa import DATA, STACK_TOP, assemble, needs_assembler, prepared, run

pytestmark = needs_assembler
LOW, HIGH = -(2**31), 2**31 - 1


def bits_of(value):
    if isinstance(value, float):
        return struct.unpack("<I", struct.pack("<f", value))[0]
    return value % 2**32


def on_floats(lines):
    return f"wfr f0, a3; wfr f1, a4; {lines}; rfr a5, f1"


def comparison(name):
    return f"wfr f0, a3; wfr f1, a4; {name}.s b3, f0, f1; movi a5, 1; bt b3, 1f; movi a5, 0; 1:"


NAN = float("nan")
DIVISION = """div0.s f3, f1; nexp01.s f4, f1; const.s f5, 1; maddn.s f5, f4, f3; mov.s f7, f1
mkdadj.s f7, f0; addexpm.s f1, f7; addexp.s f6, f7; divn.s f1, f4, f6"""
# Lines that compute a5 from a3 and a4, and some values of all three.
SCALARS = {
    "min a5, a3, a4": [(-1, 1, -1)],
    "max a5, a3, a4": [(-1, 1, 1)],
    "minu a5, a3, a4": [(-1, 1, 1)],
    "maxu a5, a3, a4": [(-1, 1, -1)],
    "salt a5, a3, a4": [(-1, 1, 1), (1, 1, 0)],
    "saltu a5, a3, a4": [(-1, 1, 0), (0, 1, 1)],
    "sext a5, a3, 7": [(0x180, 0, -128), (0x17F, 0, 127)],
    "clamps a5, a3, 15": [(32768, 0, 32767), (LOW, 0, -32768), (-5, 0, -5)],
    "nsa a5, a3": [(0, 0, 31), (-1, 0, 31), (1, 0, 30), (LOW, 0, 0)],
    "muluh a5, a3, a4": [(-1, -1, -2)],
    "mulsh a5, a3, a4": [(LOW, LOW, 2**30), (-1, 1, -1)],
    "quos a5, a3, a4": [(-7, 2, -3), (LOW, -1, LOW)],
    "rems a5, a3, a4": [(-7, 2, -1), (LOW, -1, 0)],
    "wsr.sar a4; sra a5, a3": [(-8, 40, -1), (-8, 2, -2)],
    "mul.aa.ll a3, a4; mula.aa.ll a3, a3; muls.aa.ll a4, a4; rsr.acclo a5": [(0x1FFFD, 5, -31)],
    "umul.aa.ll a3, a4; rsr.acclo a5": [(-1, 2, 0x1FFFE)],
    "wsr.acclo a3; wsr.acchi a4; mula.aa.ll a4, a4; rsr.acchi a5": [(-1, -3, -2)],
    "s32i a3, a2, 4; wsr.acclo a4; ldinc m1, a2; mula.da.hl m1, a4; rsr.acclo a5": [
        (-(2**16), 3, 0)
    ],
    on_floats("add.s f1, f0, f1"): [(1.5, 2.0**-24, 1.5), (1.5, 2.0, 3.5)],
    on_floats("sub.s f1, f0, f1; abs.s f1, f1; neg.s f1, f1"): [(1.5, 2.0, -0.5)],
    on_floats("mul.s f2, f0, f0; madd.s f1, f0, f2; msub.s f1, f0, f0"): [(2.0, 1.0, 5.0)],
    on_floats(DIVISION): [(1.0, 3.0, float(np.float32(1) / np.float32(3)))],
    on_floats("ssip f0, a2, 4; ssi f1, a2, 0; addi a2, a2, -4; lsi f1, a2, 0"): [(1.0, 2.0, 1.0)],
    on_floats("movltz.s f1, f0, a3"): [(-1.0, 2.0, -1.0), (1.0, 2.0, 2.0)],
    "float.s f1, a3, 2; rfr a5, f1": [(-6, 0, -1.5)],
    "ufloat.s f1, a3, 0; rfr a5, f1": [(-1, 0, 2.0**32)],
    "wfr f0, a3; trunc.s a5, f0, 1": [(-1.75, 0, -3), (1e20, 0, HIGH), (NAN, 0, HIGH)],
    "wfr f0, a3; utrunc.s a5, f0, 0": [(3e9, 0, 3_000_000_000)],
    "wfr f0, a3; floor.s a5, f0, 0": [(-1.25, 0, -2)],
    "wfr f0, a3; ceil.s a5, f0, 0": [(1.25, 0, 2)],
    comparison("olt"): [(1.0, 2.0, 1), (2.0, 2.0, 0), (NAN, 2.0, 0)],
    comparison("ule"): [(2.0, 2.0, 1), (3.0, 2.0, 0), (NAN, 2.0, 1)],
    comparison("oeq"): [(0.0, -0.0, 1), (NAN, NAN, 0)],
    comparison("un"): [(1.0, NAN, 1), (1.0, 2.0, 0)],
    "movi a5, 0; loopnez a3, 1f; add a5, a5, a4; 1:": [(0, 7, 0), (1, 7, 7), (5, 7, 35)],
    "movi a5, 0; loopgtz a3, 1f; add a5, a5, a4; 1:": [(-1, 7, 0), (3, 7, 21)],
    "movi a5, 0; loop a3, 1f; rsr.lend a3; wsr.lbeg a3; movi a3, 2f; wsr.lend a3;"
    "1: rsr.lcount a3; add a5, a5, a3; 2:": [(4, 0, 6)],
    # A jump to a loop's end leaves it.
    "movi a5, 0; loop a3, 1f; addi a5, a5, 1; beq a5, a4, 1f; nop; 1:": [(9, 4, 4), (3, 4, 3)],
}


@pytest.mark.parametrize("lines", SCALARS)
def test_a_scalar_result(lines):
    code = assemble(f"{lines}; simcall")
    for x, y, result in SCALARS[lines]:
        cpu = prepared(*code)
        cpu.set_register(3, bits_of(x))
        cpu.set_register(4, bits_of(y))
        assert cpu.run(1000)
        assert cpu.register(5) == bits_of(result), (x, y)


def test_windows_keep_the_callers_registers_however_deep():
    cpu = run("""
        movi a10, 20; call8 sum; simcall
        .align 4
        sum: entry sp, 32; beqz a2, 1f; addi a10, a2, -1; call8 sum; add a2, a2, a10; 1: retw""")
    assert (cpu.register(10), cpu.register(1), cpu.register(2)) == (210, STACK_TOP, DATA)


def test_each_convention_can_call_the_other():
    cpu = run("""
        movi a2, 5; movi a7, 30; movi a12, 77; movi a8, 400; s32i a8, sp, 0; call0 windowed; simcall
        .align 4
        windowed: entry sp, 48; movi a12, 0; l32i a11, sp, 48; add a10, a2, a7; call8 plain
        add a2, a2, a10; retw
        .align 4
        plain: add a2, a2, a3; ret""")
    assert (cpu.register(2), cpu.register(12), cpu.register(1)) == (440, 77, STACK_TOP)


def test_a_call8_spoils_the_part_of_the_frame_where_a_chip_saves_registers():
    cpu = run("""
        call8 1f; simcall
        .align 4
        1: entry sp, 48; movi a4, 1; s32i a4, sp, 12; s32i a4, sp, 16; call8 2f
        l32i a2, sp, 12; l32i a3, sp, 16; retw
        .align 4
        2: entry sp, 32; retw""")
    assert cpu.register(10) == 1 != cpu.register(11)


@pytest.mark.parametrize(
    ("lines", "instructions", "stalls"),
    [
        ("l32i a3, a2, 0; addi a3, a3, 1", 2, 1),
        ("l32i a3, a2, 0; nop; addi a3, a3, 1", 3, 0),
        ("l32i a3, a2, 0; movi a3, 1", 2, 0),
        ("ee.vld.128.ip q0, a2, 16; ee.vld.128.ip q1, a2, 16; ee.notq q2, q0", 3, 0),
        ("ee.vld.128.ip q0, a2, 16; ee.vst.128.ip q0, a2, 16", 2, 1),
        ("ee.vmul.s8 q0, q1, q1; ee.vadds.s8 q0, q0, q1; ee.vadds.s8 q0, q0, q1", 3, 1),
        ("ee.zero.qacc; ee.vmulas.s16.qacc q0, q1; ee.vsmulas.s16.qacc q0, q1, 3", 3, 0),
        ("ee.zero.qacc; ee.vmulas.s16.qacc q0, q1; ee.srcmb.s16.qacc q0, a3, 0", 3, 1),
        ("ee.zero.accx; ee.vmulas.s8.accx q0, q1; ee.srs.accx a4, a3, 0", 3, 1),
        ("ee.ld.qacc_l.l.128.ip a2, 16; ee.ld.qacc_l.h.32.ip a2, 16", 2, 1),
        ("ee.ld.qacc_l.l.128.ip a2, 16; ee.ld.qacc_h.l.128.ip a2, 16", 2, 0),
        ("movi a3, 4; 1: addi a3, a3, -1; bnez a3, 1b", 9, 6),
        ("movi a3, 4; loop a3, 1f; ee.notq q1, q0; ee.vld.128.ip q0, a2, 0; 1:", 10, 3),
    ],
)
def test_counts_and_stalls(lines, instructions, stalls):
    cpu = run(lines)
    assert (cpu.instructions - 1, cpu.stalls) == (instructions, stalls)


def called(lines):
    return f"call8 9f; simcall; .align 4; 9: {lines}; retw"


HAZARDS = {
    "addi a2, a2, 8; ee.vld.128.ip q0, a2, 16": f"misaligned vector access to {DATA + 8:#x}",
    "addi a2, a2, 4; ee.vst.l.64.ip q0, a2, 8": "misaligned vector",
    "addi a2, a2, 1; ee.vldbc.16 q0, a2": "misaligned vector",
    "addi a2, a2, 2; l32i a3, a2, 0": "misaligned access",
    "ee.zero.qacc; .rept 65; ee.vmulas.s8.qacc q0, q0; .endr": "accumulator saturated",
    "movi a3, 127; wur.accx_1 a3; .rept 2; ee.vmulas.s16.accx q0, q0; .endr": "saturated",
    "ee.vadds.s8.ld.incp q0, a2, q0, q1, q2": "writes one register twice",
    "ee.zero.accx; ee.vmulas.s8.accx.ld.ip.qup q1, a2, 16, q2, q3, q0, q1": "QEMU differ",
    "movi a3, 2; loop a3, 1f; loop a3, 2f; nop; 2: nop; 1:": "loop inside another",
    "movi a10, 2; loop a10, 1f; call8 2f; nop; 1: simcall;"
    ".align 4; 2: entry sp, 32; loop a2, 3f; nop; 3: retw": "loop inside another",
    "movi a3, 0; loop a3, 1f; simcall; 1:": "a loop of 0",
    "addi a3, sp, -4; s32i a3, a3, 0": "below the stack pointer",
    called("entry sp, 32; s32i a2, sp, 12; s32i a2, sp, 16"): "spill area",
    called("entry sp, 40"): "multiple of 16",
}


@pytest.mark.parametrize("lines", HAZARDS)
def test_what_a_chip_lets_pass_is_a_fault(lines):
    run(lines, strict=False)
    with pytest.raises(RuntimeError, match=HAZARDS[lines]):
        run(lines)


def test_a_sum_may_fill_its_lane_and_a_load_for_src_q_may_be_unaligned():
    run("ee.zero.qacc; .rept 64; ee.vmulas.s8.qacc q0, q0; .endr")
    run("addi a2, a2, 5; ee.ld.128.usar.ip q0, a2, 16")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("movi a3, 64; l8ui a3, a3, 0", "invalid memory read at 0x00000040"),
        ("movi a3, _start; s8i a3, a3, 0", "invalid memory write"),
        ("jx a2", "invalid memory fetch"),
        ("movi a3, 0; quou a3, a2, a3", "division by zero"),
        (".byte 0x04, 0x7b, 0xcd", "the simulator lacks"),
        ("retw", "without a call"),
        (called("entry sp, 32; movi a0, 0"), "a0 was overwritten"),
        (called("entry sp, 32; call8 9b"), "stack overflowed"),
    ],
)
def test_a_fault(lines, cause):
    with pytest.raises(RuntimeError, match=cause):
        run(lines)


@pytest.mark.parametrize("line", ["ee.zero.accx", "rur.accx_0 a3", "salt a3, a3, a3"])
def test_the_esp32_lacks_the_s3s_instructions(line):
    with pytest.raises(RuntimeError, match=f"this chip has no {line.split()[0]}"):
        run(line, core="esp32")
