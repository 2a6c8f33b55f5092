// Holds one image with its arena, and runs it. Methods that can fail return null, or why.
#pragma once

#include <optional>

#include "destination.hpp"
#include "edgedl/model.hpp"
#include "edgedl/tracker.hpp"
#include "stopwatch.hpp"

namespace edgedl::app {

class Runner {
 public:
  Runner(Port& port, Link& link) : port_(port), stopwatch_(port, link) {}
  ~Runner() { unload(); }

  void unload();
  // Finds room for both first, so that the host sends no image in vain.
  const char* begin_upload(size_t image_bytes, size_t arena_bytes, Destination* destination);
  // Answers whether the image is in RAM, how many outputs it has, and each input's layout.
  const char* load(bool embedded, Writer& reply);

  // States are numbered after the inputs here, and after the outputs in fetch().
  const char* open_input(int index, Destination* destination);
  const char* run(Writer& reply);
  // Runs the first `count` layers one by one, and writes each one's cost and digests.
  const char* step(int count, Writer& reply);
  // An output of the layer, or with -1, of the model.
  const char* fetch(int layer, int index, Writer& reply);

 private:
  // Memory from the port that the tracker knows of.
  struct Block {
    Block(Port& port, const char* kind, size_t bytes, bool outside);
    ~Block();

    Port& port;
    uint8_t* const data;
    Tracked tracked;
  };

  const char* allocate(std::optional<Block>& block, const char* kind, size_t bytes,
                       bool outside = false);
  const char* allocate_arena(size_t bytes);
  const char* explain(Status status) const;
  template <typename Work>
  uint64_t measure(Work work);

  Port& port_;
  Stopwatch stopwatch_;
  Bytes image_;
  std::optional<Block> image_copy_;
  std::optional<Block> arena_;
  std::optional<Block> outside_;  // the arena's part in PSRAM, and then a camera's frame
  size_t arena_bytes_ = 0;
  std::optional<Model> model_;
};

}  // namespace edgedl::app
