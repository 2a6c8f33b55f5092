from libc.stdint cimport uint8_t, uint32_t, uintptr_t
from libc.string cimport memcpy
from libcpp.vector cimport vector


cdef extern from "image.hpp" namespace "edgedl::detail":
    const uint32_t runtime_id


include "plugin.pxi"


cdef extern from "edgedl/model.hpp" namespace "edgedl" nogil:
    cdef cppclass View:
        void* data
        size_t bytes()

    cdef cppclass Status:
        const char* message
        int layer
        bint ok()

    cdef cppclass Model:
        @staticmethod
        size_t arena_bytes(const void*, size_t)
        Status load(const void*, size_t, void*, size_t)
        Status run()
        void set_plugins(const edgedl_plugin**)
        int input_count()
        int output_count()
        View input(int)
        View output(int)


cdef extern from "cpu.hpp" namespace "edgedl::host":
    bint has_avx2()


RUNTIME_ID = runtime_id
HAS_AVX2 = has_avx2()
cdef size_t CACHE_LINE = 64


class LayerError(Exception):
    """The runtime's message, and the layer's number or -1."""


cdef uint8_t* aligned_room(vector[uint8_t]& storage, size_t size) except NULL:
    storage.resize(size + CACHE_LINE)
    return storage.data() + (CACHE_LINE - <uintptr_t>storage.data() % CACHE_LINE)


cdef raise_unless_ok(Status status):
    if not status.ok():
        raise LayerError(status.message.decode(errors="replace"), status.layer)


cdef vector[uint8_t*] rows_of(buffers, vector[View]& views, size_t samples) except *:
    cdef vector[uint8_t*] starts
    cdef const uint8_t[::1] buffer
    if <size_t>len(buffers) != views.size():
        raise ValueError(f"the image needs {views.size()} buffers")
    for index, array in enumerate(buffers):
        buffer = memoryview(array).cast("B")
        if <size_t>len(buffer) != samples * views[index].bytes():
            raise ValueError(f"buffer {index} does not hold {samples} samples")
        starts.push_back(<uint8_t*>&buffer[0])
    return starts


cdef class Program:
    """An image loaded with an arena of its own. It serves one thread at a time."""

    cdef Model model
    cdef vector[uint8_t] image, arena
    cdef vector[View] inputs, outputs
    cdef vector[const edgedl_plugin*] plugins

    def __cinit__(self, bytes image not None, plugin_addresses=()):
        cdef size_t size = len(image)
        cdef uint8_t* copy = aligned_room(self.image, size)
        memcpy(copy, <const char*>image, size)
        cdef size_t arena_bytes = Model.arena_bytes(copy, size)
        cdef uint8_t* arena = aligned_room(self.arena, arena_bytes)
        self.plugins = plugin_list(plugin_addresses)
        self.model.set_plugins(self.plugins.data())
        raise_unless_ok(self.model.load(copy, size, arena, arena_bytes))
        for index in range(self.model.input_count()):
            self.inputs.push_back(self.model.input(index))
        for index in range(self.model.output_count()):
            self.outputs.push_back(self.model.output(index))

    def run(self, list inputs, list outputs):
        """Fills contiguous batches of stored outputs from those of inputs, without the GIL."""
        cdef size_t samples = len(inputs[0]), sample, index, size
        cdef vector[uint8_t*] sources = rows_of(inputs, self.inputs, samples)
        cdef vector[uint8_t*] targets = rows_of(outputs, self.outputs, samples)
        cdef Status status
        status.message = NULL
        status.layer = -1
        with nogil:
            for sample in range(samples):
                for index in range(sources.size()):
                    size = self.inputs[index].bytes()
                    memcpy(self.inputs[index].data, sources[index] + sample * size, size)
                status = self.model.run()
                if not status.ok():
                    break
                for index in range(targets.size()):
                    size = self.outputs[index].bytes()
                    memcpy(targets[index] + sample * size, self.outputs[index].data, size)
        raise_unless_ok(status)
