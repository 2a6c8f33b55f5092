// Loads changed copies of each image named on the command line, and runs those that the checks
// accept. The sanitizers judge the rest. Prints how many were run and how many refused.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <vector>

#include "edgedl/detail/crc32.hpp"
#include "edgedl/model.hpp"
#include "image.hpp"

namespace {

using edgedl::detail::ImageHeader;
using Words = std::vector<uint32_t>;  // the allocator aligns them to 16 bytes

constexpr int copies = 600;
constexpr size_t header_words = sizeof(ImageHeader) / 4;
std::mt19937 rng;

uint32_t changed(uint32_t word) {
  const uint32_t bit = 1u << rng() % 32, small = rng() % 9;
  const uint32_t choices[] = {word + 1, word - 1, word * 2, word / 2, -word,    word ^ bit,
                              small,    -small,   bit,      bit - 1,  0u - bit, 1u << 31};
  return choices[rng() % std::size(choices)];
}

bool runs(Words image) {
  for (int count = 1 + rng() % 3; count > 0; --count) {
    uint32_t& word = image[header_words + rng() % (image.size() - header_words)];
    word = changed(word);
  }
  const size_t bytes = image.size() * 4;
  image[1] = edgedl::detail::crc32(&image[2], bytes - 8);
  Words arena(edgedl::Model::arena_bytes(image.data(), bytes) / 4);
  std::generate(arena.begin(), arena.end(), [] { return changed(rng()); });
  edgedl::Model model;
  if (!model.load(image.data(), bytes, arena.data(), arena.size() * 4).ok()) return false;
  const std::vector<uint8_t> frame(edgedl::Model::frame_bytes(image.data(), bytes), rng());
  return (frame.empty() || model.set_frame(frame.data(), frame.size()).ok()) && model.run().ok();
}

}  // namespace

int main(int count, char** paths) {
  int ran = 0;
  for (int index = 1; index < count; ++index) {
    Words image(std::filesystem::file_size(paths[index]) / 4);
    std::ifstream(paths[index], std::ios::binary)
        .read(reinterpret_cast<char*>(image.data()), image.size() * 4);
    for (int copy = 0; copy < copies; ++copy) ran += runs(image);
  }
  std::printf("%d %d\n", ran, (count - 1) * copies - ran);
}
