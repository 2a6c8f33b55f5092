# cython: language_level=3, auto_pickle=False
"""edgedl.Tensor: the C++ tensor's rules, plans and text, over reference-counted storage."""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.ref cimport Py_XDECREF, PyObject
from libc.limits cimport INT_MAX, INT_MIN
from libc.string cimport memset
from libcpp cimport bool as cpp_bool
from libcpp.string cimport string
from libcpp.vector cimport vector

cimport tensor_core as core
from tensor_core cimport CopyPlan, Ints, Region, Tracked, Type

import numpy as np

from edgedl.core.elements import MAX_AXES, as_array, as_dense, as_dtype, as_elements, indexing, integer
from edgedl.errors import InputError
from edgedl.core.numerics import DTYPES

include "tensor_storage.pxi"

cdef dict TYPE_CODES = {np.dtype(name): code for code, name in enumerate(DTYPES)}
cdef object NO_ELEMENTS = np.empty(0, np.uint8)


cdef Type type_of(dtype) except *:
    return <Type><int>TYPE_CODES[dtype]


cdef int require(str call, const char* problem) except -1:
    if problem:
        raise InputError(f"{call}: {problem.decode()}")
    return 0


cdef int as_int(value, str what) except? -1:
    return value if type(value) is int and INT_MIN <= value <= INT_MAX else integer(value, what)


cdef Ints as_ints(values, str what) except *:
    """One integer or several."""
    cdef Ints numbers
    for value in values if isinstance(values, (tuple, list)) or np.iterable(values) else [values]:
        numbers.push_back(as_int(value, what))
    return numbers


cdef int checked_exponent(str call, exponent) except? -1:
    cdef int value = as_int(exponent, "the exponent")
    require(call, core.check_exponent(value))
    return value


cdef Ints checked_shape(str call, shape) except *:
    cdef Ints dims = as_ints(shape, "the shape")
    require(call, core.check_shape(dims))
    return dims


cdef void show(const string& text):
    if not text.empty():
        print(text.decode(errors="replace"), end="")


cdef bytes title(message):
    return str(message).encode(errors="replace")


cdef Tensor allocated(const Ints& shape, dtype, int exponent):
    cdef Tensor tensor = Tensor.__new__(Tensor)
    tensor.allocate(shape, dtype)
    tensor._exponent = exponent
    return tensor


@cython.no_gc_clear
cdef class Tensor:
    """Dense elements that stand for `element * 2^exponent`.

    The array is copied, unless `share` is set. Without a `dtype`, types other than uint8, int8
    and int16 become int32 or float32. Methods that change the tensor return it, and none rescales.
    """

    cdef object _flat  # an array over all the storage
    cdef Storage _storage  # None if that is the caller's
    cdef void* _data
    cdef Ints _shape
    cdef Type _type
    cdef int _exponent
    cdef Tracked* _tracked
    cdef object __weakref__

    def __cinit__(self):
        self._shape.push_back(0)
        self._flat = NO_ELEMENTS

    def __init__(self, array, exponent=None, *, dtype=None, share=False):
        if exponent is None:
            exponent = array.exponent if isinstance(array, Tensor) else 0
        cdef int value = checked_exponent("Tensor", exponent)
        given = as_array(array)
        cdef Ints shape = checked_shape("Tensor", given.shape)
        elements = as_elements(given, None if dtype is None else as_dtype(dtype))
        if not share:
            self.allocate(shape, elements.dtype)
            np.copyto(self.numpy(), elements)
        elif elements is given and given.flags.c_contiguous and given.flags.aligned:
            self.hold(given.reshape(-1), None, shape)
        else:
            raise InputError(
                "only a C-contiguous, aligned array that has the tensor's element type can be "
                "shared: leave out share=True to copy it"
            )
        self._exponent = value

    def __dealloc__(self):
        if self._storage is not None:
            self._storage.leave(self._tracked, self._type)
        del self._tracked

    cdef void hold(self, flat, Storage storage, const Ints& shape):
        cdef Type type = type_of(flat.dtype)
        if self._storage is not None:
            self._storage.leave(self._tracked, self._type)
        if self._tracked == NULL or type != self._type:
            del self._tracked
            self._tracked = new Tracked("tensor", type, 0, &self._shape)
        self._tracked.set_bytes(0 if storage is None else storage.size)
        self._data, self._type, self._shape = address(flat), type, shape
        self._flat, self._storage = flat, storage

    cdef void allocate(self, const Ints& shape, dtype):
        storage = Storage(core.element_count(shape) * dtype.itemsize)
        self.hold(np.frombuffer(storage, dtype), storage, shape)

    cdef Tensor rearrange(self, const CopyPlan& plan, Tensor source, const Ints& shape):
        """Into new storage, so that views and shared arrays keep their order."""
        storage = Storage(core.element_count(shape) * self._flat.itemsize)
        core.copy(plan, self._type, storage.data, source._data)
        self.hold(np.frombuffer(storage, self.dtype), storage, shape)
        return self

    cdef Tensor take_shape(self, str call, const Ints& shape):
        if shape.size() > MAX_AXES:
            raise InputError(f"{call}: {shape.size()} axes are more than NumPy's {MAX_AXES}")
        self._shape = shape
        return self

    cdef Region region(self, str call, axis_index_range) except *:
        cdef Ints bounds = as_ints(axis_index_range, "the range")
        cdef Region region
        require(call, core.resolve_range(self._shape, bounds, &region))
        return region

    cdef elements_of(self, str call, values):
        """Another tensor's, or any numbers, as an array of this tensor's type."""
        if isinstance(values, Tensor) and values.dtype != self.dtype:
            raise InputError(
                f"{call}: the tensor is {self.dtype}, but the other is {values.dtype}: "
                "edgedl.requantize converts it"
            )
        return as_elements(as_array(values), self.dtype)

    cdef void require_writable(self):
        if not self._flat.flags.writeable:
            raise InputError("the tensor shares a read-only array")

    # ---- Python's protocols

    @property
    def shape(self):
        return tuple(self._shape)

    @property
    def dtype(self):
        return self._flat.dtype

    @property
    def exponent(self):
        return self._exponent

    @exponent.setter
    def exponent(self, exponent):
        self.set_exponent(exponent)

    def numpy(self):
        """The stored elements, as a view that keeps their storage alive."""
        return self._flat[: core.element_count(self._shape)].reshape(self.shape)

    def dequantize(self):
        """The real values, as a new float32 array."""
        real = np.empty(self.shape, np.float32)
        core.dequantize(
            self._type, self._data, core.element_count(self._shape), self._exponent,
            <float*>address(real),
        )
        return real

    def copy(self):
        return type(self)(self)

    def __getbuffer__(self, Py_buffer* view, int flags):
        export(self.numpy(), view, flags)

    def __array__(self, dtype=None, copy=None):
        return np.array(self.numpy(), dtype, copy=copy)

    def __reduce__(self):
        return type(self), (self.numpy(), self._exponent)

    def __len__(self):
        return self._shape[0]

    def __iter__(self):
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key):
        with indexing():
            part = self.numpy()[key]
        return Tensor(part, self._exponent) if part.ndim else part.item()

    def __setitem__(self, key, values):
        self.require_writable()
        elements = self.elements_of("[]", values)
        with indexing():
            self.numpy()[key] = elements

    def __eq__(self, other):
        if not isinstance(other, Tensor):
            return NotImplemented
        alike = (self.dtype, self.exponent) == (other.dtype, other.exponent)
        return alike and np.array_equal(self.numpy(), other.numpy(), equal_nan=True)

    def __repr__(self):
        elements = np.array2string(self.numpy(), separator=", ", prefix="Tensor(")
        return f"Tensor({elements}, shape={self.shape}, dtype={self.dtype}, exponent={self.exponent})"

    # ---- ESP-DL's methods

    @staticmethod
    def arange(size, dtype="int32"):
        """0 to size - 1, wrapping around as a C cast does."""
        cdef Tensor tensor = allocated(checked_shape("arange", [size]), as_dtype(dtype), 0)
        tensor._flat[:] = np.arange(size, dtype=np.int32)
        return tensor

    def set_exponent(self, exponent):
        self._exponent = checked_exponent("set_exponent", exponent)
        return self

    def set_shape(self, shape):
        """Any shape that the storage can hold."""
        cdef Ints dims = as_ints(shape, "the shape")
        require("set_shape", core.check_capacity(dims, len(self._flat)))
        return self.take_shape("set_shape", dims)

    def flatten(self):
        return self.set_shape(self.get_size())

    def reshape(self, shape, *more):
        """One size may be -1."""
        cdef Ints wanted = as_ints((shape, *more) if more else shape, "the shape")
        cdef Ints dims = self._shape
        require("reshape", core.reshape(&dims, wanted))
        return self.take_shape("reshape", dims)

    def squeeze(self, axis=None):
        cdef int chosen = core.kEveryAxis if axis is None else as_int(axis, "the axis")
        require("squeeze", core.squeeze(&self._shape, chosen))
        return self

    def expand_dims(self, axis):
        """One axis or several, as positions in the result."""
        cdef Ints axes = as_ints(axis, "the axes")
        cdef Ints dims = self._shape
        require("expand_dims", core.expand_dims(&dims, axes))
        return self.take_shape("expand_dims", dims)

    def transpose(self, input=None, perm=None):
        """`transpose(perm)`, or `transpose(input, perm)` to store another tensor's transpose here.

        Without `perm`, the order of the axes is reversed.
        """
        if perm is None and not isinstance(input, Tensor):
            input, perm = None, input
        if input is not None and not np.iterable(input):
            raise InputError(f"transpose: give the axes as one list, as in [{input}, {perm}]")
        cdef Ints order = as_ints(() if perm is None else perm, "the axes")
        cdef Tensor source = self
        if input is not None:
            elements = self.elements_of("transpose", input)
            source = Tensor(as_dense(elements), share=True)
        cdef Ints shape
        cdef CopyPlan plan
        require("transpose", core.check_same_count(self._shape, source._shape))
        require("transpose", core.plan_transpose(source._shape, order, &shape, &plan))
        return self.rearrange(plan, source, shape)

    def reverse(self, axis=()):
        """Flips the given axes, or all."""
        cdef Ints axes = as_ints(axis, "the axes")
        cdef CopyPlan plan
        require("reverse", core.plan_reverse(self._shape, axes, &plan))
        return self.rearrange(plan, self, self._shape)

    def is_same_shape(self, input):
        return self.shape == as_array(input).shape

    def get_size(self):
        return core.element_count(self._shape)

    def get_axis_offset(self):
        return core.strides_of(self._shape)

    def get_element_index(self, axis_index):
        cdef Ints coordinates = as_ints(axis_index, "the index")
        cdef int index = 0
        require("get_element_index", core.flat_index(self._shape, coordinates, &index))
        return index

    def get_axis_index(self, element_index):
        cdef int index = as_int(element_index, "the index")
        cdef Ints coordinates
        require("get_axis_index", core.coordinates_of(self._shape, index, &coordinates))
        return coordinates

    def get_element_value(self, index):
        """By coordinates or by flat index. Negatives do not count from the end."""
        cdef int flat = self.get_element_index(index) if np.iterable(index) else as_int(index, "the index")
        require("get_element_value", core.check_index(self._shape, flat))
        return self._flat.item(flat)

    def slice(self, axis_index_range):
        """A copy of `[start0, end0, start1, end1, ...]`."""
        cdef Region region = self.region("slice", axis_index_range)
        cdef CopyPlan plan
        require("slice", core.plan_slice(self._shape, region, &plan))
        cdef Tensor part = allocated(region.shape, self.dtype, self._exponent)
        core.copy(plan, self._type, part._data, self._data)
        return part

    def set_value(self, axis_index_range=None, value=None):
        """`set_value(value)` or `set_value(range, value)`, writing through to views.

        The value is a number, or a tensor or array of the same rank with each size equal or 1.
        """
        if value is None:
            axis_index_range, value = None, axis_index_range
        self.require_writable()
        elements = self.elements_of("set_value", value)
        cdef Ints source = checked_shape("set_value", elements.shape or (1,) * len(self.shape))
        cdef Region region = core.whole(self._shape)
        if axis_index_range is not None:
            region = self.region("set_value", axis_index_range)
        cdef CopyPlan plan
        require("set_value", core.plan_assign(self._shape, region, source, &plan))
        overlaps = np.may_share_memory(elements, self._flat)
        elements = elements.copy() if overlaps else as_dense(elements)
        core.copy(plan, self._type, self._data, address(elements))
        return self

    def print_shape(self):
        show(core.print_shape(self._shape))

    def print_all(self, message=""):
        text = title(message)
        show(core.print_all(self._type, self._data, self._shape, text))

    def print(self, axis_index_range=(), message=""):
        text = title(message)
        cdef Ints bounds = as_ints(axis_index_range, "the range")
        cdef Region region = core.whole(self._shape) if bounds.empty() else self.region("print", bounds)
        require("print", core.check_not_empty(region))
        show(core.print_region(self._type, self._data, self._shape, self._exponent, region, text))

    def check_element(self, gt_element, bias=2, info=True, failed_number=0):
        """Whether each stored value is within `bias` of its counterpart, in flat order.

        Prints up to `failed_number` + 1 that are not; `info` adds the shape and PASS.
        """
        cdef int limit = as_int(bias, "the bias"), listed = as_int(failed_number, "failed_number")
        cdef cpp_bool verbose = info, passed = False
        expected = as_dense(self.elements_of("check_element", gt_element))
        if expected.size != self.get_size():
            raise InputError(
                f"check_element: the tensor has {self.get_size()} elements, "
                f"but {expected.size} are given"
            )
        show(core.check_elements(
            self._type, self._data, address(expected), self._shape, limit, verbose, listed, &passed
        ))
        return passed


def set_large_bytes(size_t size):
    """From which size on results are written past the cache, for tests. Returns the old one."""
    old, core.large_bytes = core.large_bytes, size
    return old


def spanning_exponent(dtype, double low, double high):
    return core.spanning_exponent(type_of(dtype), low, high)


def convert(array, int from_exponent, dtype, exponent, int rounding):
    """A dense array of a tensor's type or of float64 as a new tensor, and whether it held NaN."""
    cdef Ints shape = checked_shape("quantize", array.shape)
    cdef Tensor result = allocated(shape, dtype, checked_exponent("quantize", exponent))
    cdef core.Numbers source
    source.data, source.count = address(array), array.size
    source.is_float64 = array.dtype == np.float64
    source.type = type_of(dtype if source.is_float64 else array.dtype)
    cdef int shift = result._exponent - from_exponent
    return result, core.quantize(source, shift, <core.Rounding>rounding, result._type, result._data)
