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
    const char* name = nullptr;  // null: absent
    Kind kind = Kind::integer;
    uint32_t count = 0;
    Reader items;

    bool is_real() const { return kind == Kind::real || kind == Kind::reals; }
  };

  explicit Parameters(Bytes bag) : bag_(bag) {}

  // All other methods count on this.
  bool well_formed() const;

  template <typename Visit>
  void for_each(Visit visit) const {
    for (Reader bag(bag_); !bag.at_end();) visit(read(bag));
  }

  // Null if the bag suits the signature, which the getters count on.
  const char* check(const Parameter* signature) const;

  Value find(const char* name) const;
  bool has(const char* name) const { return find(name).name != nullptr; }
  int integer(const char* name, int otherwise = 0) const;
  const char* text(const char* name, const char* otherwise = "") const;
  std::vector<int> integers(const char* name) const;

 private:
  static Value read(Reader& bag);

  Bytes bag_;
};

}  // namespace edgedl::app
