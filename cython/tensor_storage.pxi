# Reference-counted storage, and the tracker's view of it.

cdef enum:
    CACHE_LINE = 64


cdef void* address(array) except? NULL:
    """Of a dense array, valid while that lives."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


cdef int export(array, Py_buffer* view, int flags) except -1:
    """Answers the buffer protocol with an array, which the consumer then keeps alive."""
    Py_XDECREF(<PyObject*>view.obj)  # Cython's placeholder
    memset(view, 0, sizeof(Py_buffer))
    return PyObject_GetBuffer(array, view, flags)


cdef class Storage:
    """Memory that a tensor allocated. If views outlive the tensor, it is tracked as a buffer."""

    cdef object memory
    cdef char* data
    cdef size_t size
    cdef Tracked* tracked

    def __cinit__(self, size_t size):
        try:
            self.memory = np.empty(size + CACHE_LINE, np.uint8)
        except MemoryError:
            raise InputError(f"out of memory for a tensor of {size:,} bytes") from None
        self.data = <char*>address(self.memory)
        self.data += -<size_t>self.data % CACHE_LINE
        self.size = size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)

    def __dealloc__(self):
        del self.tracked

    cdef void leave(self, Tracked* tensor, Type type):
        tensor.set_bytes(0)
        self.tracked = new Tracked("buffer", type, self.size, NULL)
        self.tracked.inherit_age(tensor[0])


def sweep():
    core.tracker().sweep()


def reset_peak():
    core.tracker().reset_peak()


def census(older_than):
    cdef vector[core.Record] records = core.census(integer(older_than, "older_than"))
    current, peak = core.tracker().current_bytes(), core.tracker().peak_bytes()
    rows = [
        (r.alive.kind.decode(), DTYPES[<int>r.alive.type], tuple(r.shape), r.alive.bytes, r.alive.age)
        for r in records
    ]
    return rows, current, peak
