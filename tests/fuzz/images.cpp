// The input is an image, whose CRC is mended here. Whatever loads must run within its memory.
#include <algorithm>
#include <cstring>
#include <vector>

#include "edgedl/detail/crc32.hpp"
#include "edgedl/model.hpp"

using edgedl::Model;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::vector<uint8_t> image(data, data + size);
  if (size >= 8) {
    const uint32_t crc = edgedl::detail::crc32(data + 8, size - 8);
    std::memcpy(&image[4], &crc, sizeof crc);
  }
  std::vector<uint8_t> arena(std::min<size_t>(Model::arena_bytes(image.data(), size), 1 << 16));
  for (size_t i = 0; i < arena.size(); ++i) arena[i] = data[i % size] + i / size;

  Model model;
  if (!model.load(image.data(), size, arena.data(), arena.size()).ok()) return 0;
  std::vector<uint8_t> frame(std::min<size_t>(Model::frame_bytes(image.data(), size), 1 << 16));
  if (!frame.empty() && !model.set_frame(frame.data(), frame.size()).ok()) return 0;
  for (int i = 0; i < model.input_count(); ++i) {
    if (model.input(i).data == frame.data()) continue;
    std::memmove(model.input(i).data, arena.data(), model.input(i).bytes());
  }
  if (!model.run().ok()) return 0;
  for (int i = 0; i < model.output_count(); ++i) {
    std::memmove(arena.data(), model.output(i).data,
                 std::min(model.output(i).bytes(), arena.size()));
  }
  return 0;
}
