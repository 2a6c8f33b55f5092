// Which instructions the host's fast paths may use.
#pragma once

#include <cstdlib>
#include <cstring>

// Where this is defined, a function marked EDGEDL_AVX2 may use AVX2, and may be called only if
// has_avx2(). The rest of the program stays portable.
#if defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define EDGEDL_AVX2 __attribute__((target("avx2")))
#endif

namespace edgedl::host {

// False if the environment had EDGEDL_PORTABLE=1 at the first call.
inline bool has_avx2() {
#ifdef EDGEDL_AVX2
  static const bool usable = [] {
    const char* portable = std::getenv("EDGEDL_PORTABLE");
    return !(portable && std::strcmp(portable, "1") == 0) && __builtin_cpu_supports("avx2");
  }();
  return usable;
#else
  return false;
#endif
}

}  // namespace edgedl::host
