// Names this runtime in images and greetings.
#pragma once

#include <cstdint>

namespace edgedl {
namespace detail {

// A digest of the sources, which installing edgedl writes. A fresh clone has none yet.
constexpr uint32_t runtime_id =
#if __has_include("runtime_id.inc")
#include "runtime_id.inc"
#else
    0
#endif
    ;

}  // namespace detail
}  // namespace edgedl
