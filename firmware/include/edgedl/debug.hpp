// Aids for writing kernels. Their text goes to the sink (handlers.hpp). C++11.
#pragma once

#include <chrono>
#include <vector>

#include "handlers.hpp"

// EDGEDL_PRINT(x, y + 1) prints "x = 1, y + 1 = 3". It takes numbers, enums, text, pointers and
// vectors. Put an expression in parentheses if it has a comma between < and >.
#define EDGEDL_PRINT(...) ::edgedl::detail::print_named(10, #__VA_ARGS__, __VA_ARGS__)
// The same with the bits of integers and floats in hexadecimal.
#define EDGEDL_PRINT_HEX(...) ::edgedl::detail::print_named(16, #__VA_ARGS__, __VA_ARGS__)

namespace edgedl {
namespace detail {

template <typename T>
typename std::enable_if<std::is_integral<T>::value>::type show(Text& out, T value, int base) {
  using Bits = typename std::make_unsigned<T>::type;
  base == 16 ? (out << "0x").digits(static_cast<Bits>(value), 16) : out << +value;
}

template <typename T>
typename std::enable_if<std::is_enum<T>::value>::type show(Text& out, T value, int base) {
  show(out, static_cast<typename std::underlying_type<T>::type>(value), base);
}

template <typename T>
typename std::enable_if<std::is_floating_point<T>::value>::type show(Text& out, T value, int base) {
  const float single = static_cast<float>(value);
  uint32_t bits;
  std::memcpy(&bits, &single, sizeof bits);
  base == 16 ? (out << "0x").digits(bits, 16) : out << single;
}

inline void show(Text& out, bool value, int) { out << (value ? "true" : "false"); }
inline void show(Text& out, Type type, int) { out << name_of(type); }
inline void show(Text& out, const char* text, int) { out << (text ? text : "null"); }
inline void show(Text& out, const void* pointer, int) {
  show(out, reinterpret_cast<uintptr_t>(pointer), 16);
}

template <typename T>
void show(Text& out, const std::vector<T>& values, int base) {
  out << '(';
  for (size_t i = 0; i < values.size(); ++i) show(out << (i ? ", " : ""), values[i], base);
  out << ')';
}

// Writes the first of the expressions, and returns the others.
inline const char* show_name(Text& out, const char* names) {
  while (*names == ' ') ++names;
  char quote = 0;
  for (int depth = 0; *names; out << *names++) {
    const char letter = *names;
    if (quote) {
      if (letter == '\\') out << *names++;
      if (letter == quote) quote = 0;
    } else if (letter == ',' && depth == 0) {
      return names + 1;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else {
      depth += (letter == '(' || letter == '[' || letter == '{');
      depth -= (letter == ')' || letter == ']' || letter == '}');
    }
  }
  return names;
}

inline void show_all(Text&, int, const char*) {}

template <typename T, typename... Rest>
void show_all(Text& out, int base, const char* names, const T& value, const Rest&... rest) {
  names = show_name(out, names);
  show(out << " = ", value, base);
  show_all(out << (sizeof...(rest) ? ", " : "\n"), base, names, rest...);
}

template <typename... Values>
void print_named(int base, const char* names, const Values&... values) {
  Printer out;
  show_all(out, base, names, values...);
}

inline uint32_t microseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<uint32_t>(std::chrono::duration_cast<std::chrono::microseconds>(now).count());
}

}  // namespace detail

// Prints "label: 120 us" when its scope ends. The clock may be any counter that wraps at 2^32.
class ScopedTimer {
 public:
  explicit ScopedTimer(const char* label, uint32_t (*clock)() = detail::microseconds,
                       const char* unit = "us")
      : label_(label), unit_(unit), clock_(clock), start_(clock()) {}
  ScopedTimer(const ScopedTimer&) = delete;
  ScopedTimer& operator=(const ScopedTimer&) = delete;

  ~ScopedTimer() {
    const uint32_t elapsed = clock_() - start_;
    detail::Printer out;
    out << label_ << ": " << elapsed << ' ' << unit_ << '\n';
  }

 private:
  const char* label_;
  const char* unit_;
  uint32_t (*clock_)();
  uint32_t start_;
};

// Picks a template's instance by a run-time value. If that is one of the constants, it calls
// `body(std::integral_constant<int, value>())` and returns true:
//
//   with_constant<1, 3, 5>(size, [&](auto k) { convolve<k>(x, y); })
template <int kConstant, typename Body>
bool with_constant(int value, Body&& body) {
  if (value != kConstant) return false;
  body(std::integral_constant<int, kConstant>());
  return true;
}

template <int kFirst, int kSecond, int... kRest, typename Body>
bool with_constant(int value, Body&& body) {
  return with_constant<kFirst>(value, body) || with_constant<kSecond, kRest...>(value, body);
}

}  // namespace edgedl
