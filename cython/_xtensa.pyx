# cython: language_level=3
"""The simulator of the ESP32's and the ESP32-S3's processors, and its table of instructions."""

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp cimport bool
from libcpp.string cimport string
from libcpp.vector cimport vector

from collections import namedtuple


cdef extern from "xtensa/cpu.hpp" namespace "edgedl::xtensa" nogil:
    cdef enum class Core(uint8_t):
        pass

    ctypedef struct Range:
        uint32_t start, bytes

    cdef cppclass CppOperand "edgedl::xtensa::Operand":
        char kind, role
        vector[int] bits
        int scale, bias
        int32_t value(uint32_t) const

    cdef cppclass Op:
        uint8_t size

    cdef cppclass CppInstruction "edgedl::xtensa::Instruction":
        string mnemonic
        Core core
        uint32_t bits
        vector[CppOperand] operands
        Op base

    const vector[CppInstruction]& cpp_instructions "edgedl::xtensa::instructions"()
    const CppInstruction* find_instruction(uint32_t)

    cdef cppclass CppCpu "edgedl::xtensa::Cpu":
        CppCpu(Core, Range, uint32_t, Range) except +
        bool run(uint64_t) except +
        uint8_t* memory(uint32_t, uint32_t) except +
        uint32_t& address_register(int)
        uint32_t pc
        uint64_t instructions, stalls
        vector[Range] forbidden
        bool strict


CORES = ("lx106", "esp32", "esp32s3")
Operand = namedtuple("Operand", "kind role bits scale bias")
Instruction = namedtuple("Instruction", "mnemonic core size bits operands")


def instructions():
    cdef vector[CppInstruction] table = cpp_instructions()
    rows = []
    for row in table:
        operands = []
        for each in row.operands:
            operands.append(Operand(chr(each.kind), chr(each.role), each.bits, each.scale, each.bias))
        core = CORES[<int>row.core]
        rows.append(Instruction(row.mnemonic.decode(), core, row.base.size, row.bits, operands))
    return rows


def decode(uint32_t word):
    """The mnemonic and the operands' values, or None."""
    cdef const CppInstruction* found = find_instruction(word)
    if not found:
        return None
    values = [found.operands[index].value(word) for index in range(found.operands.size())]
    return found.mnemonic.decode(), values


cdef Range _range(addresses):
    return Range(addresses.start, len(addresses))


cdef class Cpu:
    """A fault raises RuntimeError. Without `strict`, there are only those that a chip has."""

    cdef CppCpu* cpu

    def __cinit__(self, core, flash, uint32_t code_bytes, ram, bint strict=True):
        cdef uint8_t index = CORES.index(core)
        self.cpu = new CppCpu(<Core>index, _range(flash), code_bytes, _range(ram))
        self.cpu.strict = strict

    def __dealloc__(self):
        del self.cpu

    def run(self, uint64_t limit):
        """True if it stopped behind a simcall, before that many instructions."""
        cdef bool stopped
        with nogil:
            stopped = self.cpu.run(limit)
        return stopped

    def read(self, uint32_t address, uint32_t count):
        return (<char*>self.cpu.memory(address, count))[:count]

    def write(self, uint32_t address, bytes data not None):
        memcpy(self.cpu.memory(address, len(data)), <char*>data, len(data))

    def register(self, int index):
        return self.cpu.address_register(index & 15)

    def set_register(self, int index, uint32_t value):
        (&self.cpu.address_register(index & 15))[0] = value

    def forbid(self, ranges):
        self.cpu.forbidden.clear()
        for addresses in ranges:
            self.cpu.forbidden.push_back(_range(addresses))

    @property
    def pc(self):
        return self.cpu.pc

    @pc.setter
    def pc(self, uint32_t address):
        self.cpu.pc = address

    @property
    def instructions(self):
        return self.cpu.instructions

    @property
    def stalls(self):
        return self.cpu.stalls
