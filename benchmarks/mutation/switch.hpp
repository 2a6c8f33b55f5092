// Every mutant is in one build, and `active` says which one is switched on.
#pragma once

#include <type_traits>

namespace mutation {

enum Mark : unsigned char { ran = 1, differed = 2, is_no_number = 4 };

extern int active;
extern unsigned char marks[];  // by mutant

template <typename T>
__attribute__((always_inline)) constexpr T swap(int mutant, int other, T value) {
  if (__builtin_is_constant_evaluated()) return value;
  if constexpr (std::is_arithmetic<T>::value) {
    marks[mutant] |= value == static_cast<T>(other) ? ran : ran | differed;
    return mutant == active ? static_cast<T>(other) : value;
  } else {
    marks[mutant] |= is_no_number;
    return value;
  }
}

}  // namespace mutation
