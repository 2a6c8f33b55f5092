// The element types, and the rule for ties. C++11.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgedl {

// int32 serves for indices and biases, int64 for biases alone.
enum class Type : uint8_t { uint8, int8, int16, int32, float32, int64 };

// Where a value halfway between two integers goes: -2.5 and 2.5 give -2 and 3, or -2 and 2.
enum class Rounding : uint8_t { half_up, half_even };

constexpr size_t size_of(Type type) {
  return type <= Type::int8 ? 1 : type == Type::int16 ? 2 : type == Type::int64 ? 8 : 4;
}

inline const char* name_of(Type type) {
  static const char* const names[] = {"uint8", "int8", "int16", "int32", "float32", "int64"};
  return names[static_cast<int>(type)];
}

namespace detail {

constexpr Type type_tag(const uint8_t*) { return Type::uint8; }
constexpr Type type_tag(const int8_t*) { return Type::int8; }
constexpr Type type_tag(const int16_t*) { return Type::int16; }
constexpr Type type_tag(const float*) { return Type::float32; }
constexpr Type type_tag(const long long*) { return Type::int64; }
// int32_t is long in ESP-IDF and int on a PC, where int64_t may be long.
constexpr Type type_tag(const int*) { return Type::int32; }
constexpr Type type_tag(const long*) { return sizeof(long) == 4 ? Type::int32 : Type::int64; }

}  // namespace detail

template <typename T>
constexpr Type type_of() {
  return detail::type_tag(static_cast<const T*>(nullptr));
}

}  // namespace edgedl
