# What the `native` and `emu` devices need of compiled code.

from libc.stdint cimport int64_t, uint32_t, uint64_t, uintptr_t
from libcpp.string cimport string

cdef extern from "native/native_device.hpp":
    cdef cppclass CppNativeDevice "edgedl::app::NativeDevice":
        CppNativeDevice(string target, size_t heap_bytes, vector[const edgedl_plugin*]) except +
        string exchange(string data) except +

cdef extern from "native/cpu_hooks.hpp":
    ctypedef int (*Stop "edgedl::CpuHooks::Stop")(void*) noexcept
    cdef cppclass CppCpuHooks "edgedl::CpuHooks":
        CppCpuHooks(string code, uint64_t base, uint64_t gate, Stop stop) except +
        uint64_t instructions, pause_at, block, misaligned
        @staticmethod
        void on_block(void*, uint64_t, uint32_t, void*)
        @staticmethod
        void on_access(void*, int, uint64_t, int, int64_t, void*)


cdef class NativeApp:
    """The verifier app. It keeps the GIL, which lets only one app poll at a time."""

    cdef CppNativeDevice* device

    def __cinit__(self, str target, size_t heap_bytes, plugin_addresses):
        self.device = new CppNativeDevice(target.encode(), heap_bytes, plugin_list(plugin_addresses))

    def __dealloc__(self):
        del self.device

    def exchange(self, bytes data not None):
        return <bytes>self.device.exchange(data)


cdef class CpuHooks:
    """Counts the instructions that unicorn runs. `stop` is the address of its uc_emu_stop."""

    cdef CppCpuHooks* hooks

    def __cinit__(self, bytes code not None, uint64_t base, uint64_t gate, uintptr_t stop):
        self.hooks = new CppCpuHooks(code, base, gate, <Stop>stop)

    def __dealloc__(self):
        del self.hooks

    def addresses(self):
        """The block hook, the memory hook, and the context of both."""
        return (
            <uintptr_t>CppCpuHooks.on_block,
            <uintptr_t>CppCpuHooks.on_access,
            <uintptr_t>self.hooks,
        )

    def pause_after(self, uint64_t instructions):
        self.hooks.pause_at = self.hooks.instructions + instructions

    @property
    def instructions(self):
        return self.hooks.instructions

    @property
    def block(self):
        return self.hooks.block

    @property
    def misaligned(self):
        return self.hooks.misaligned
