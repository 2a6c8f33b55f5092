// The C++ tensor's text as strings, and a quick search for mismatches.
#include "edgedl/detail/printing.hpp"

#include <algorithm>
#include <cmath>

#include "dispatch.hpp"
#include "host.hpp"

namespace edgedl::host {
namespace {

template <typename Print>
std::string captured(Print print) {
  static thread_local std::string text;
  text.clear();
  char buffer[1024];
  detail::Text out(buffer, sizeof buffer, [](const char* s, size_t size) { text.append(s, size); });
  print(out);
  out.flush();
  return std::move(text);
}

// True only if every pair is within the bias. NaN and infinity are left to detail::is_within.
// It reads four parts of `quarter` elements at once, since memory serves several streams faster.
template <typename T>
bool all_within(const T* a, const T* b, ptrdiff_t quarter, int bias) {
  if constexpr (std::is_integral_v<T>) {
    using Distance = std::make_unsigned_t<T>;
    Distance furthest = 0;
    for (ptrdiff_t i = 0; i < quarter; ++i) {
      for (int part = 0; part < 4; ++part) {
        const T x = a[part * quarter + i], y = b[part * quarter + i];
        const Distance distance = Distance(x < y ? y : x) - Distance(x < y ? x : y);
        furthest = distance > furthest ? distance : furthest;
      }
    }
    return int64_t{furthest} <= bias;
  } else {
    int within = 0;
    for (ptrdiff_t i = 0; i < quarter; ++i) {
      for (int part = 0; part < 4; ++part) {
        within +=
            std::fabs(a[part * quarter + i] - b[part * quarter + i]) <= static_cast<float>(bias);
      }
    }
    return within == 4 * quarter;
  }
}

template <typename T>
int first_mismatch(const T* a, const T* b, int count, int bias) {
  constexpr int longest = 33 * 1024 / sizeof(T);  // no power of two, or the parts evict each other
  for (int done = 0, block; done < count; done += block) {
    const int quarter = std::min((count - done) / 4, longest);
    block = quarter ? 4 * quarter : count - done;
    if (quarter && vectorised([=] { return all_within(a + done, b + done, quarter, bias); })) {
      continue;
    }
    const int found = detail::first_mismatch(a + done, b + done, block, bias);
    if (found < block) return done + found;
  }
  return count;
}

}  // namespace

std::string print_shape(const detail::Ints& shape) {
  return captured([&](detail::Text& out) { detail::print_shape(out, shape); });
}

std::string print_all(Type type, const void* data, const detail::Ints& shape, const char* title) {
  return with_type(type, [&](auto zero) {
    const auto* own = static_cast<const decltype(zero)*>(data);
    return captured([&](detail::Text& out) { detail::print_all(out, own, shape, title); });
  });
}

std::string print_region(Type type, const void* data, const detail::Ints& shape, int exponent,
                         const detail::Region& region, const char* title) {
  return with_type(type, [&](auto zero) {
    const auto* own = static_cast<const decltype(zero)*>(data);
    return captured(
        [&](detail::Text& out) { detail::print_region(out, own, shape, exponent, region, title); });
  });
}

std::string check_elements(Type type, const void* data, const void* expected,
                           const detail::Ints& shape, int bias, bool info, int failed_number,
                           bool* passed) {
  return with_type(type, [&](auto zero) {
    using T = decltype(zero);
    return captured([&](detail::Text& out) {
      *passed =
          detail::check_elements(out, static_cast<const T*>(data), static_cast<const T*>(expected),
                                 shape, bias, info, failed_number, first_mismatch<T>);
    });
  });
}

}  // namespace edgedl::host
