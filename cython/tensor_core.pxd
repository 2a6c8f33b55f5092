"""The C++ behind edgedl.Tensor. A returned `const char*` is null, or says what is wrong."""

from libc.stdint cimport uint8_t, uint32_t
from libcpp cimport bool
from libcpp.string cimport string
from libcpp.vector cimport vector

ctypedef vector[int] Ints

cdef extern from "edgedl/element.hpp" namespace "edgedl":
    cdef enum class Type(uint8_t):
        pass
    cdef enum class Rounding(uint8_t):
        pass

cdef extern from "edgedl/detail/copy.hpp" namespace "edgedl::detail":
    const int kEveryAxis
    cdef cppclass Region:
        Ints shape
    cdef cppclass CopyPlan:
        pass

    int element_count(const Ints& shape)
    Ints strides_of(const Ints& shape) except +
    Region whole(const Ints& shape) except +
    const char* check_shape(const Ints& shape)
    const char* check_capacity(const Ints& shape, int capacity)
    const char* check_same_count(const Ints& own, const Ints& input)
    const char* check_index(const Ints& shape, int index)
    const char* check_not_empty(const Region& region)
    const char* reshape(Ints* shape, Ints wanted) except +
    const char* squeeze(Ints* shape, int axis) except +
    const char* expand_dims(Ints* shape, const Ints& axes) except +
    const char* flat_index(const Ints& shape, const Ints& coordinates, int* index)
    const char* coordinates_of(const Ints& shape, int index, Ints* coordinates) except +
    const char* resolve_range(const Ints& shape, const Ints& range, Region* region) except +
    const char* plan_transpose(const Ints& shape, const Ints& perm, Ints* result, CopyPlan*) except +
    const char* plan_reverse(const Ints& shape, const Ints& axes, CopyPlan*) except +
    const char* plan_slice(const Ints& shape, const Region& region, CopyPlan*) except +
    const char* plan_assign(const Ints& shape, const Region&, const Ints& source, CopyPlan*) except +

cdef extern from "edgedl/detail/convert.hpp" namespace "edgedl::detail":
    const char* check_exponent(int exponent)

cdef extern from "tensor/host.hpp" namespace "edgedl::host":
    cdef cppclass Numbers:
        const void* data
        size_t count
        Type type
        bool is_float64

    void copy(const CopyPlan& plan, Type type, void* to, const void* source)
    bool quantize(Numbers source, int shift, Rounding rounding, Type type, void* to)
    void dequantize(Type type, const void* source, size_t count, int exponent, float* to)
    int spanning_exponent(Type type, double low, double high)
    string print_shape(const Ints& shape) except +
    string print_all(Type, const void* data, const Ints& shape, const char* title) except +
    string print_region(
        Type, const void* data, const Ints& shape, int exponent, const Region&, const char* title
    ) except +
    string check_elements(
        Type, const void* data, const void* expected, const Ints& shape,
        int bias, bool info, int failed_number, bool* passed,
    ) except +

cdef extern from "edgedl/tracker.hpp" namespace "edgedl":
    cdef cppclass Alive:
        const char* kind
        Type type
        const int* shape
        int rank
        size_t bytes
        uint32_t age

    cdef cppclass Tracked:
        Tracked(const char* kind, Type type, size_t bytes, const Ints* shape) except +
        void set_bytes(size_t bytes)
        void inherit_age(const Tracked& other)

    cdef cppclass Tracker:
        void sweep()
        void reset_peak()
        size_t current_bytes()
        size_t peak_bytes()

    Tracker& tracker()

cdef extern from "tensor/census.hpp" namespace "edgedl::host":
    cdef cppclass Record:
        Alive alive
        Ints shape

    vector[Record] census(int older_than) except +


cdef extern from "tensor/output.hpp" namespace "edgedl::host":
    size_t large_bytes
