#include "parameters.hpp"

#include "tensors.hpp"

namespace edgedl::app {
namespace {

using detail::message;

const char* describe(Kind kind) {
  static const char* const names[] = {"an int", "a float", "a string", "a list of ints",
                                      "a list of floats"};
  return names[static_cast<int>(kind)];
}

bool serves_as(Kind given, Kind wanted) {
  return given == wanted || (given == Kind::integer && wanted == Kind::real) ||
         (given == Kind::integers && wanted == Kind::reals);
}

const char* unknown(const char* name, const Parameter* signature) {
  char known[64] = {};
  detail::Text out(known, sizeof known - 1);
  for (; signature->name; ++signature) out << (out.size() ? ", " : "") << signature->name;
  return message("there is no parameter '%': it takes %", {name, *known ? known : "none"});
}

}  // namespace

Parameters::Value Parameters::read(Reader& bag) {
  Value value;
  value.name = bag.text();
  value.kind = static_cast<Kind>(bag.byte());
  value.count = value.kind >= Kind::integers ? bag.count() : 1;
  value.items = bag;
  for (uint32_t i = 0; i < value.count && bag.ok(); ++i) {
    if (value.kind == Kind::text) {
      bag.text();
    } else if (value.is_real()) {
      bag.raw<float>();
    } else {
      bag.integer();
    }
  }
  return value;
}

bool Parameters::well_formed() const {
  for (Reader bag(bag_); !bag.at_end();) {
    if (read(bag).kind > Kind::reals || !bag.ok()) return false;
  }
  return true;
}

const char* Parameters::check(const Parameter* signature) const {
  for (Reader bag(bag_); !bag.at_end();) {
    const Value value = read(bag);
    const char* name = value.name;
    const Parameter* wanted = signature;
    while (wanted->name && std::strcmp(wanted->name, name) != 0) ++wanted;
    if (!wanted->name) return unknown(name, signature);
    if (!serves_as(value.kind, wanted->kind)) {
      return message("'%' is %, but must be %",
                     {name, describe(value.kind), describe(wanted->kind)});
    }
    if (wanted->kind == Kind::integers && value.count > max_axes) {
      return message("'%' has % entries, but may have %", {name, value.count, max_axes});
    }
  }
  for (; signature->name; ++signature) {
    if (signature->optional || has(signature->name)) continue;
    return message("the parameter '%' is missing", {signature->name});
  }
  return nullptr;
}

Parameters::Value Parameters::find(const char* name) const {
  for (Reader bag(bag_); !bag.at_end();) {
    const Value value = read(bag);
    if (std::strcmp(value.name, name) == 0) return value;
  }
  return {};
}

int Parameters::integer(const char* name, int otherwise) const {
  return has(name) ? find(name).items.integer() : otherwise;
}

const char* Parameters::text(const char* name, const char* otherwise) const {
  return has(name) ? find(name).items.text() : otherwise;
}

std::vector<int> Parameters::integers(const char* name) const {
  Value value = find(name);
  std::vector<int> list(value.count);
  for (int& item : list) item = value.items.integer();
  return list;
}

}  // namespace edgedl::app
