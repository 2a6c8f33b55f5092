from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint8_t, uint32_t, uintptr_t
from libc.string cimport memcpy
from libcpp.vector cimport vector


cdef extern from "runtime_id.hpp" namespace "edgedl::detail":
    const uint32_t runtime_id


cdef extern from *:
    """
    static const char* const kernel_names =
    #define EDGEDL_KERNEL(name, ...) #name " "
    #include "kernels.def"
    #undef EDGEDL_KERNEL
        ;
    """
    const char* kernel_names


include "plugin.pxi"


cdef extern from "edgedl/model.hpp" namespace "edgedl" nogil:
    cdef enum class Type(uint8_t):
        float32

    cdef enum class Rounding(uint8_t):
        half_up

    cdef cppclass View:
        void* data
        Type type
        int exponent, size
        size_t bytes()

    cdef cppclass Status:
        const char* message
        int layer
        bint ok()

    cdef cppclass Model:
        @staticmethod
        size_t arena_bytes(const void*, size_t)
        Status load(const void*, size_t, void*, size_t)
        @staticmethod
        size_t frame_bytes(const void*, size_t)
        Status set_frame(const void*, size_t)
        Status run()
        void reset()
        void set_plugins(const edgedl_plugin**)
        int input_count()
        int output_count()
        int state_count()
        View input(int)
        View state(int)
        View output(int)


cdef extern from "tensor/host.hpp" namespace "edgedl::host" nogil:
    cdef struct Numbers:
        const void* data
        size_t count
        Type type
        bint is_float64

    bint quantize(Numbers, int shift, Rounding, Type, void* to)
    void dequantize(Type, const void*, size_t count, int exponent, float* to)


cdef extern from "cpu.hpp" namespace "edgedl::host":
    bint has_avx2()


RUNTIME_ID = runtime_id
KERNELS = tuple(kernel_names.decode().split())  # by number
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


cdef struct Batch:
    uint8_t* data
    size_t sample_bytes
    bint is_real  # it holds floats, and the model's tensor integers
    bint is_float64


cdef vector[Batch] batches_of(list arrays, vector[View]& views, size_t samples) except *:
    """They are valid while the arrays live."""
    cdef vector[Batch] batches
    cdef Batch batch
    cdef Py_buffer buffer
    cdef size_t index
    if <size_t>len(arrays) != views.size():
        raise ValueError(f"the image needs {views.size()} arrays")
    for index in range(views.size()):
        PyObject_GetBuffer(arrays[index], &buffer, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT)
        batch.data = <uint8_t*>buffer.buf
        batch.is_real = buffer.format[0] in b"fd" and views[index].type != Type.float32
        batch.is_float64 = buffer.itemsize == sizeof(double)
        batch.sample_bytes = views[index].bytes()
        if batch.is_real:
            batch.sample_bytes = views[index].size * buffer.itemsize
        fits = <size_t>buffer.len == samples * batch.sample_bytes
        PyBuffer_Release(&buffer)
        if not fits:
            raise ValueError(f"array {index} does not hold {samples} samples")
        batches.push_back(batch)
    return batches


cdef bint fill(View& view, Batch& batch, size_t sample, Rounding rounding) noexcept nogil:
    """False if the sample holds NaN."""
    cdef Numbers real
    real.data, real.count = batch.data + sample * batch.sample_bytes, view.size
    real.type, real.is_float64 = Type.float32, batch.is_float64
    if batch.is_real:
        return not quantize(real, view.exponent, rounding, view.type, view.data)
    memcpy(view.data, real.data, batch.sample_bytes)
    return True


cdef void fetch(View& view, Batch& batch, size_t sample) noexcept nogil:
    cdef uint8_t* target = batch.data + sample * batch.sample_bytes
    if batch.is_real:
        dequantize(view.type, view.data, view.size, view.exponent, <float*>target)
    else:
        memcpy(target, view.data, batch.sample_bytes)


cdef class Program:
    """An image loaded with an arena of its own. It serves one thread at a time."""

    cdef Model model
    cdef vector[uint8_t] image, arena, frame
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
        self.frame.resize(Model.frame_bytes(copy, size))
        if not self.frame.empty():
            raise_unless_ok(self.model.set_frame(self.frame.data(), self.frame.size()))
        for index in range(self.model.input_count()):
            self.inputs.push_back(self.model.input(index))
        for index in range(self.model.output_count()):
            self.outputs.push_back(self.model.output(index))

    def reset(self):
        self.model.reset()

    def state(self):
        """The bytes of each state, as the next run will find them."""
        cdef View view
        states = []
        for index in range(self.model.state_count()):
            view = self.model.state(index)
            states.append((<char*>view.data)[:view.bytes()])
        return states

    def set_state(self, list states):
        cdef bytes state
        if list(map(len, states)) != list(map(len, self.state())):
            raise ValueError("the state is another model's")
        for index, state in enumerate(states):
            memcpy(self.model.state(index).data, <const char*>state, len(state))

    def run(self, list inputs, list outputs, int rounding=0):
        """Fills contiguous batches of outputs from those of inputs, without the GIL.

        Floats are quantized on the way in and dequantized on the way out, where the model has
        integers. Returns False if it stopped at a NaN.
        """
        cdef size_t samples = len(inputs[0]), sample, index
        cdef vector[Batch] sources = batches_of(inputs, self.inputs, samples)
        cdef vector[Batch] targets = batches_of(outputs, self.outputs, samples)
        cdef Status status
        status.message = NULL
        status.layer = -1
        with nogil:
            for sample in range(samples):
                for index in range(sources.size()):
                    if not fill(self.inputs[index], sources[index], sample, <Rounding>rounding):
                        with gil:
                            return False
                status = self.model.run()
                if not status.ok():
                    break
                for index in range(targets.size()):
                    fetch(self.outputs[index], targets[index], sample)
        raise_unless_ok(status)
        return True
