// The recurrent kernel, for others that bring a quicker way to multiply.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {

// The sum of the products with h, for each of some rows of `count` weights.
using Dots = void(const void* weights, int rows, const int16_t* h, int count, int64_t* sums);

Dots* portable_dots(Type weights);

// Rows of weights, and the vectors in the scratch, are filled up to a multiple of `grain` elements.
const char* check_recurrent(const Layer& layer, int grain);
void run_recurrent(const Layer& layer, int grain, Dots* dots);

}  // namespace detail
}  // namespace edgedl
