// Text without printf, which is large, and on some chips cannot print floats. C++11.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "../element.hpp"

#if defined(__GNUC__)
#define EDGEDL_DETAIL_COLD __attribute__((cold))
#else
#define EDGEDL_DETAIL_COLD
#endif

namespace edgedl {
namespace detail {

// Collects text in the caller's buffer. When that is full it is drained, or the rest is dropped.
class Text {
 public:
  using Drain = void (*)(const char* text, size_t size);

  Text(char* buffer, size_t capacity, Drain drain = nullptr)
      : buffer_(buffer), capacity_(capacity), drain_(drain) {}

  EDGEDL_DETAIL_COLD Text& operator<<(char letter) {
    if (size_ == capacity_) flush();
    if (size_ < capacity_) buffer_[size_++] = letter;
    return *this;
  }

  Text& operator<<(const char* text) {
    while (text && *text) *this << *text++;
    return *this;
  }

  template <typename T>
  typename std::enable_if<std::is_integral<T>::value, Text&>::type operator<<(T number) {
    using Wide = typename std::conditional<(sizeof(T) > sizeof(long)), unsigned long long,
                                           unsigned long>::type;
    const Wide bits = static_cast<Wide>(number);
    const bool negative = std::is_signed<T>::value && bits >> (8 * sizeof bits - 1);
    if (negative) *this << '-';
    return digits<Wide>(negative ? 0 - bits : bits, 10);
  }

  Text& operator<<(float number);  // as C's %g

  template <typename Unsigned>
  EDGEDL_DETAIL_COLD Text& digits(Unsigned number, unsigned base) {
    if (number >= base) digits<Unsigned>(number / base, base);
    return *this << "0123456789abcdef"[number % base];
  }

  Text& repeat(char letter, int count) {
    while (count-- > 0) *this << letter;
    return *this;
  }

  template <typename T>
  Text& list(const T* numbers, size_t count) {
    for (size_t i = 0; i < count; ++i) *this << (i ? ", " : "") << numbers[i];
    return *this;
  }

  void flush() {
    if (!drain_ || size_ == 0) return;
    drain_(buffer_, size_);
    size_ = 0;
  }

  size_t size() const { return size_; }

 private:
  char* buffer_;
  size_t capacity_;
  Drain drain_;
  size_t size_ = 0;
};

// The first six digits of mantissa * 2^power, correctly rounded, without trailing zeros.
struct SixDigits {
  char digit[6];
  int count;
  int exponent;  // of the first digit

  SixDigits(uint32_t mantissa, int power) : count(6) {
    uint8_t all[116];  // least significant first; 2^24 * 5^149 has 112
    int length = 0;
    for (; mantissa; mantissa /= 10) all[length++] = static_cast<uint8_t>(mantissa % 10);
    // Halving is multiplying by five and moving the point.
    for (int step = power < 0 ? -power : power; step > 0; --step) {
      int carry = 0;
      for (int i = 0; i < length; ++i, carry /= 10) {
        carry += all[i] * (power < 0 ? 5 : 2);
        all[i] = static_cast<uint8_t>(carry % 10);
      }
      if (carry) all[length++] = static_cast<uint8_t>(carry);
    }
    exponent = length - 1 + (power < 0 ? power : 0);
    uint32_t kept = 0;
    for (int i = length - 1; i >= length - 6; --i) kept = kept * 10 + (i < 0 ? 0 : all[i]);
    bool above_tie = false;
    for (int i = 0; i < length - 7; ++i) above_tie |= all[i] != 0;
    const int next = length > 6 ? all[length - 7] : 0;
    if (next > 5 || (next == 5 && (above_tie || kept % 2))) ++kept;
    if (kept == 1000000) kept /= 10, ++exponent;
    for (int i = 5; i >= 0; --i, kept /= 10) digit[i] = static_cast<char>('0' + kept % 10);
    while (digit[count - 1] == '0') --count;
  }
};

inline Text& Text::operator<<(float number) {
  uint32_t bits;
  std::memcpy(&bits, &number, sizeof bits);
  const int biased = (bits >> 23) & 0xff;
  const uint32_t fraction = bits & 0x7fffff;
  if (biased == 0xff && fraction) return *this << "nan";  // its sign differs between processors
  if (bits >> 31) *this << '-';
  if (biased == 0xff) return *this << "inf";
  if (biased == 0 && fraction == 0) return *this << '0';

  const SixDigits six(biased ? fraction | 0x800000 : fraction, (biased ? biased : 1) - 150);
  const bool scientific = six.exponent < -4 || six.exponent >= 6;
  const int whole = scientific ? 1 : six.exponent + 1;  // digits before the point
  if (whole <= 0) (*this << "0.").repeat('0', -whole);
  for (int i = 0; i < six.count; ++i) *this << (i > 0 && i == whole ? "." : "") << six.digit[i];
  if (!scientific) return repeat('0', whole - six.count);
  const int magnitude = six.exponent < 0 ? -six.exponent : six.exponent;
  return *this << (six.exponent < 0 ? "e-" : "e+") << (magnitude < 10 ? "0" : "") << magnitude;
}

// One value in a message. It brings its own writer, so that only the kinds in use are linked.
struct Part {
  using Writer = void (*)(Text&, const Part&);

  Part(Writer writer, const void* subject) : write(writer), object(subject) {}
  Part(const char* text) : write(write_text), object(text) {}
  Part(Type type) : Part(name_of(type)) {}
  template <typename T, typename = typename std::enable_if<std::is_integral<T>::value>::type>
  Part(T value) : write(write_number), number(static_cast<long>(value)) {}

  static void write_text(Text& out, const Part& part) {
    out << static_cast<const char*>(part.object);
  }
  static void write_number(Text& out, const Part& part) { out << part.number; }

  Writer write;
  union {
    const void* object;
    long number;
  };
};

// `pattern` with the next part in place of each %. It lasts until the next message is made.
EDGEDL_DETAIL_COLD inline const char* message(const char* pattern,
                                              std::initializer_list<Part> parts) {
#ifdef EDGEDL_HOST
  static thread_local char buffer[400];
#else
  static char buffer[160];
#endif
  Text out(buffer, sizeof buffer - 1);
  for (const Part* part = parts.begin(); *pattern; ++pattern) {
    if (*pattern == '%' && part != parts.end()) {
      part->write(out, *part);
      ++part;
    } else {
      out << *pattern;
    }
  }
  buffer[out.size()] = '\0';
  return buffer;
}

}  // namespace detail
}  // namespace edgedl
