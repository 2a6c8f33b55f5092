// A copy of the tracker's list. Python may collect a tensor at any moment, so it cannot walk that.
#pragma once

#include "edgedl/tracker.hpp"

namespace edgedl::host {

struct Record {
  Alive alive;
  std::vector<int> shape;  // what alive.shape pointed to
};

inline std::vector<Record> census(int older_than) {
  std::vector<Record> records;
  tracker().for_each(older_than, [&](const Alive& alive) {
    records.push_back({alive, {alive.shape, alive.shape + alive.rank}});
  });
  return records;
}

}  // namespace edgedl::host
