// The tensor's element loops for Python: the type is a run-time value, and they use SIMD.
#pragma once

#include <string>

#include "edgedl/detail/copy.hpp"

namespace edgedl::host {

// detail::run_copy, faster.
void copy(const detail::CopyPlan& plan, Type type, void* to, const void* from);

// The source of a conversion. NumPy's default, float64, is rounded once like the others.
struct Numbers {
  const void* data;
  size_t count;
  Type type;
  bool is_float64;
};

// Stores from / 2^shift as uint8, int8 or int16. Returns whether any was NaN, and so became 0.
bool quantize(Numbers from, int shift, Rounding rounding, Type type, void* to);
void dequantize(Type type, const void* from, size_t count, int exponent, float* to);
int spanning_exponent(Type type, double low, double high);

// These return what the C++ tensor's methods would print.
std::string print_shape(const detail::Ints& shape);
std::string print_all(Type type, const void* data, const detail::Ints& shape, const char* title);
std::string print_region(Type type, const void* data, const detail::Ints& shape, int exponent,
                         const detail::Region& region, const char* title);
std::string check_elements(Type type, const void* data, const void* expected,
                           const detail::Ints& shape, int bias, bool info, int failed_number,
                           bool* passed);

}  // namespace edgedl::host
