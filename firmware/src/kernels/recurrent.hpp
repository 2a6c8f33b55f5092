// The recurrent kernel, for others that bring a quicker way to multiply.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {

// The sum of the products of a row of weights with h.
using Dot = int64_t(const void* weights, const int16_t* h, int count);

Dot* portable_dot(Type weights);

// Rows of weights, and the vectors in the scratch, are filled up to a multiple of `grain` elements.
const char* check_recurrent(const Layer& layer, int grain);
void run_recurrent(const Layer& layer, int grain, Dot* dot);

}  // namespace detail
}  // namespace edgedl
