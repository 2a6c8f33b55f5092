"""Every vector instruction against the manual's formula, written here on Python's integers."""

import copy
import operator
import random
import re
from dataclasses import dataclass

import pytest

from edgedl._xtensa import decode, instructions
from tests.support.xtensa import DATA, FLASH, assemble, needs_assembler, prepared

pytestmark = needs_assembler
ROWS = [row for row in instructions() if re.search(r"^ee\.|\.qr|ur\.", row.mnemonic)]
SAVED, MIDDLE = DATA - 8192, 4096  # where the registers are kept; where pointers start in the data
LANEWISE = {
    "vadds": lambda x, y, bits: saturate(x + y, bits),
    "vsubs": lambda x, y, bits: saturate(x - y, bits),
    "vmin": lambda x, y, _: min(x, y),
    "vmax": lambda x, y, _: max(x, y),
    "eq": lambda x, y, _: -(x == y),
    "gt": lambda x, y, _: -(x > y),
    "lt": lambda x, y, _: -(x < y),
}
BITWISE = {"andq": operator.and_, "orq": operator.or_, "xorq": operator.xor}


def saturate(value, bits, signed=True):
    return max(-(1 << bits - 1), min(value, (1 << bits - signed) - 1))


def split(value, bits, count, signed=True):
    parts = [(value >> bits * index) % 2**bits for index in range(count)]
    return [part - (signed and part >> bits - 1) * 2**bits for part in parts]


def join(parts, bits):
    return sum(part % 2**bits << bits * index for index, part in enumerate(parts))


def insert(value, part, offset, bits):
    return value & ~(2**bits - 1 << offset) | part % 2**bits << offset


@dataclass
class State:
    q: list
    qacc: int
    accx: int
    sar_byte: int
    sar: int
    a: list
    memory: bytearray

    def load(self, address, size):
        return int.from_bytes(self.memory[address // size * size - DATA :][:size], "little")

    def store(self, address, size, value):
        start = address // size * size - DATA
        self.memory[start : start + size] = (value % 256**size).to_bytes(size, "little")


def expected(old, mnemonic, operands):
    new, words = copy.deepcopy(old), mnemonic.removeprefix("ee.").split(".")
    name, operands = words[0], list(operands)
    width = re.search(r"\.([su]?)(8|16|32)\b", mnemonic)
    bits, signed = (int(width[2]), width[1] != "u") if width else (8, True)
    count, sum_bits = 128 // bits, bits * 5 // 2

    def lanes(value):
        return split(value, bits, count, signed)

    def pointer():
        """Takes the address register, and any step, from the operands."""
        index = operands.pop(0)
        if "ip" in words or "xp" in words:
            step = operands.pop(0) if "ip" in words else old.a[operands.pop(0)]
        else:
            step = 0 if "incp" not in words else bits // 8 if "ldbc" in words else 16
        new.a[index] = (old.a[index] + step) % 2**32
        return old.a[index]

    def funnel(low, high):
        return (old.q[high] << 128 | old.q[low]) >> 8 * old.sar_byte & 2**128 - 1

    if name in ("vldbc", "vld", "vst") or "usar" in words or {"ld", "st", "ldbc"} & {*words[2:]}:
        register = None if name == "srcq" else operands.pop(0)
        if name == "srcq":
            operands = operands[2:] + operands[:2]
        address, offset = pointer(), 64 * ("h" in words)
        size = 8 if "64" in words else 16
        if name == "srcq":
            new.store(address, 16, funnel(*operands))
        elif name == "vst" or "st" in words:
            new.store(address, size, old.q[register] >> offset)
        elif "ldbc" in mnemonic:
            new.q[register] = join([old.load(address, bits // 8)] * count, bits)
        else:
            new.q[register] = insert(old.q[register], old.load(address, size), offset, 8 * size)
        if "usar" in words:
            new.sar_byte = address % 16
        if "qup" in words or name == "src":
            new.q[operands[-2]] = funnel(*operands[-2:])
        if name in ("vldbc", "vld", "vst", "ld", "src", "srcq"):
            return new

    q, a = old.q, old.a
    sums = split(old.qacc, sum_bits, 320 // sum_bits, signed)
    match [*words[:2], None][:2], operands:
        case [["ld" | "st", "qr"], [register, base, offset]]:
            if name == "ld":
                new.q[register] = old.load(a[base] + offset, 16)
            else:
                new.store(a[base] + offset, 16, q[register])
        case [["ld", "accx"], _]:
            new.accx = old.load(pointer(), 8) % 2**40
        case [["st", "accx"], _]:
            new.store(pointer(), 8, old.accx)
        case [["ld" | "st", half], _]:
            offset, size = 160 * (half == "qacc_h") + 128 * (words[2] == "h"), int(words[3]) // 8
            if name == "ld":
                new.qacc = insert(old.qacc, old.load(pointer(), size), offset, 8 * size)
            else:
                new.store(pointer(), size, old.qacc >> offset)
        case [["rur" | "wur", part], [register]]:
            field = "sar_byte" if part == "sar_byte" else part[:4]
            offset = 0 if part == "sar_byte" else 32 * int(part[-1]) + 160 * ("_h_" in part)
            if name == "rur":
                new.a[register] = (getattr(old, field) >> offset) % 2**32
            else:
                size = {"sar_byte": 4, "accx_1": 8}.get(part, 32)
                setattr(new, field, insert(getattr(old, field), a[register], offset, size))
        case [["ldqa", _], _]:
            new.qacc = join(lanes(old.load(pointer(), 16)), sum_bits)
        case [["mov", _], [x]]:
            new.qacc = join(lanes(q[x]), sum_bits)
        case [["vldhbc", _], [low, high, base]]:
            doubled = [lane for lane in lanes(old.load(a[base], 16)) for _ in range(2)]
            new.q[low], new.q[high] = join(doubled[:8], 16), join(doubled[8:], 16)
            new.a[base] += 16
        case [["ldxq" | "stxq", _], [register, indices, base, word, index]]:
            address = a[base] + 4 * split(q[indices], 16, 8, False)[index]
            if name == "ldxq":
                new.q[register] = insert(q[register], old.load(address, 4), 32 * word, 32)
            else:
                new.store(address, 4, q[register] >> 32 * word)
        case [["movi", _], [vector, scalar, word]]:
            if words[2] == "a":
                new.a[scalar] = (q[vector] >> 32 * word) % 2**32
            else:
                new.q[vector] = insert(q[vector], a[scalar], 32 * word, 32)
        case [["zero", "q"], [z]]:
            new.q[z] = 0
        case [["zero", field], []]:
            setattr(new, field, 0)
        case [["mv" | "notq", _], [z, x]]:
            new.q[z] = q[x] if name == "mv" else 2**128 - 1 - q[x]
        case [["andq" | "orq" | "xorq", _], [z, x, y]]:
            new.q[z] = BITWISE[name](q[x], q[y])
        case [["vzip" | "vunzip", _], [m, n]]:
            first, second = lanes(q[m]), lanes(q[n])
            zipped = [lane for pair in zip(first, second, strict=True) for lane in pair]
            both = zipped if name == "vzip" else (first + second)[::2] + (first + second)[1::2]
            new.q[m], new.q[n] = join(both[:count], bits), join(both[count:], bits)
        case [["src", _], [z, m, n]]:
            new.q[z] = funnel(m, n)
            if "qup" in words:
                new.q[m] = q[n]
        case [["slci" | "srci" | "slcxxp" | "srcxxp", _], [high, low, amount, *step]]:
            pair, shift = q[high] << 128 | q[low], 8 * ((a[amount] % 16 if step else amount) + 1)
            moved = pair << shift if name[1] == "l" else pair >> shift
            new.q[low], new.q[high] = split(moved, 128, 2, False)
            if step:
                new.a[amount] = (a[amount] + a[step[0]]) % 2**32
        case [["vsl" | "vsr", _], [z, x]]:
            shifted = [v << old.sar if name == "vsl" else v >> old.sar for v in lanes(q[x])]
            new.q[z] = join(shifted, 32)
        case [["vrelu" | "vprelu", _], [z, *rest, shift]]:
            x, slopes = (z, join([a[rest[0]]] * count, bits)) if name == "vrelu" else (rest[0], 0)
            pairs = zip(lanes(q[x]), lanes(slopes if x == z else q[rest[1]]), strict=True)
            amount = a[shift] % (32 if bits == 8 else 64)
            new.q[z] = join([v if v > 0 else v * slope >> amount for v, slope in pairs], bits)
        case [["srs", _], [result, shift, 0]]:
            shifted = split(old.accx, 40, 1)[0] >> a[shift] % 64
            new.accx, new.a[result] = shifted % 2**40, saturate(shifted, 32) % 2**32
        case [["srcmb", _], [z, shift, 0]]:
            shifted = [value >> a[shift] % (32 if bits == 8 else 64) for value in sums]
            new.qacc = join(shifted, sum_bits)
            new.q[z] = join([saturate(value, bits) for value in shifted], bits)
        case [["vmulas" | "vsmulas", _], [x, y, *rest]]:
            ys = [lanes(q[y])[rest[0]]] * count if name == "vsmulas" else lanes(q[y])
            products = list(map(operator.mul, lanes(q[x]), ys))
            if "accx" in words:
                total = split(old.accx, 40, 1, signed)[0] + sum(products)
                new.accx = saturate(total, 40, signed) % 2**40
            else:
                totals = map(operator.add, sums, products)
                new.qacc = join([saturate(total, sum_bits, signed) for total in totals], sum_bits)
        case [["vmul", _], [z, x, y]]:
            products = map(operator.mul, lanes(q[x]), lanes(q[y]))
            new.q[z] = join([product >> old.sar for product in products], bits)
        case [[_, kind], [z, x, y]]:
            function = LANEWISE[kind if name == "vcmp" else name]
            new.q[z] = join(map(function, lanes(q[x]), lanes(q[y]), [bits] * count), bits)
        case _:
            pytest.fail(f"no formula for {mnemonic}")
    return new


def transfer(direction):
    """Code that loads or stores the vector unit's registers at a2."""
    lines = [f"ee.v{direction}.128.ip q{index}, a2, 16" for index in range(8)]
    for half in "lh":
        lines += [f"ee.{direction}.qacc_{half}.l.128.ip a2, 16"]
        lines += [f"ee.{direction}.qacc_{half}.h.32.ip a2, 16"]
    return "\n".join([*lines, f"ee.{direction}.accx.ip a2, 0"])


@pytest.fixture(scope="module")
def simulated():
    before, _ = assemble(f"{transfer('ld')}; wur.sar_byte a3; wsr.sar a4; simcall")
    after, _ = assemble(f"{transfer('st')}; rur.sar_byte a3; rsr.sar a4; simcall")

    def simulate(old, word):
        cpu = prepared(before + after + word.to_bytes(4, "little"), strict=False)
        low, high = split(old.qacc, 160, 2, False)
        registers = join([*old.q, low, low >> 128, high, high >> 128, old.accx], 128)
        cpu.write(SAVED, registers.to_bytes(208, "little"))
        cpu.write(DATA, bytes(old.memory))
        for index, value in ((2, SAVED), (3, old.sar_byte), (4, old.sar)):
            cpu.set_register(index, value)
        assert cpu.run(100)
        for index, value in enumerate(old.a):
            cpu.set_register(index, value)
        cpu.pc = FLASH.start + len(before + after)
        cpu.run(1)
        a = [cpu.register(index) for index in range(16)]
        cpu.pc = FLASH.start + len(before)
        cpu.set_register(2, SAVED)
        assert cpu.run(100)
        *q, l0, l1, h0, h1, accx = split(int.from_bytes(cpu.read(SAVED, 208), "little"), 128, 13, 0)
        qacc = join([l0 | l1 << 128, h0 | h1 << 128], 160)
        memory = bytearray(cpu.read(DATA, len(old.memory)))
        return State(q, qacc, accx, cpu.register(3), cpu.register(4), a, memory)

    return simulate


def drawn(rng, bits, lane_bits):
    """Half of the lanes are at an end of their range, or at zero."""
    ends = [0, -1, 2 ** (lane_bits - 1), 2 ** (lane_bits - 1) - 1]
    lanes = (rng.choice(ends + [rng.getrandbits(lane_bits)] * 4) for _ in range(bits // lane_bits))
    return join(lanes, lane_bits)


def a_word(rng, row):
    """Its registers all differ."""
    while True:
        free = sum(rng.getrandbits(1) << bit for each in row.operands for bit in each.bits)
        values = decode(row.bits | free)[1]
        named = [(o.kind, v) for o, v in zip(row.operands, values, strict=True) if o.kind in "aq"]
        reserved = re.match(r"ee\.(srs|srcmb)", row.mnemonic) and values[-1]
        if len(set(named)) == len(named) and not reserved:
            return row.bits | free


def test_every_instruction_follows_its_formula(simulated):
    assert len(ROWS) > 200
    rng = random.Random(0)
    for row in ROWS * 6:
        word, width = a_word(rng, row), re.search(r"(8|16|32)\b", f"{row.mnemonic}.8")[1]
        mnemonic, operands = decode(word)
        q = [drawn(rng, 128, int(width)) for _ in range(8)]
        if "xq" in mnemonic:
            q[operands[1]] &= join([255] * 8, 16)
        a = [DATA + MIDDLE + rng.randrange(256) for _ in range(16)]
        if not re.search("ld|st", mnemonic):
            a = [rng.getrandbits(26) << 6 | rng.choice([0, 3, 9, rng.randrange(64)]) for _ in a]
        sums = drawn(rng, 320, 20 if width == "8" else 40), drawn(rng, 40, 40)
        shifts = rng.randrange(16), rng.randrange(20)
        old = State(q, *sums, *shifts, a, bytearray(rng.randbytes(2 * MIDDLE)))
        assert simulated(old, word) == expected(old, mnemonic, operands), (mnemonic, operands)
