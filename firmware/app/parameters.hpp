// The bag of named parameters that an operator is called with, read in place from the request.
#pragma once

#include <vector>

#include "message.hpp"

namespace edgedl::app {

// An int also serves as a float, and a list of ints as a list of floats.
enum class Kind : uint8_t { integer, real, text, integers, reals };

struct Parameter {
  const char* name;  // null ends a signature
  Kind kind;
  bool optional;
};

class Parameters {
 public:
  // One value, which is read from the front.
  struct Value {
    bool present = false;
    Kind kind = Kind::integer;
    uint32_t count = 0;
    Reader items;

    bool is_real() const { return kind == Kind::real || kind == Kind::reals; }
  };

  explicit Parameters(Bytes bag) : bag_(bag) {}

  // Null if the bag is well formed and suits the signature. The getters count on that.
  const char* check(const Parameter* signature) const;

  Value find(const char* name) const;
  bool has(const char* name) const { return find(name).present; }
  int integer(const char* name, int otherwise = 0) const;
  const char* text(const char* name, const char* otherwise = "") const;
  std::vector<int> integers(const char* name) const;

 private:
  Bytes bag_;
};

}  // namespace edgedl::app
