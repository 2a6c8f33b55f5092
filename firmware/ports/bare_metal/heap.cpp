// malloc and its kin: first fit, over a list of free blocks in order of address.
#include <cstdlib>
#include <cstring>

#include "bare_metal.hpp"

extern "C" char heap_start[], heap_end[];

namespace {

struct alignas(16) Block {
  size_t units;  // of sizeof(Block), this header included
  Block* next;   // while it is free
};

Block*& free_list() {
  static Block* first = [] {
    auto* all = reinterpret_cast<Block*>(heap_start);
    *all = {static_cast<size_t>(heap_end - heap_start) / sizeof(Block), nullptr};
    return all;
  }();
  return first;
}

void merge_with_next(Block* block) {
  if (block + block->units == block->next) {
    *block = {block->units + block->next->units, block->next->next};
  }
}

void* take(size_t bytes) {
  const size_t units = 1 + bytes / sizeof(Block) + (bytes % sizeof(Block) != 0);
  for (Block** link = &free_list(); *link; link = &(*link)->next) {
    Block* block = *link;
    if (block->units < units) continue;
    *link = block->next;
    if (block->units > units) {
      block[units] = {block->units - units, block->next};
      *link = block + units;
    }
    block->units = units;
    return block + 1;
  }
  return nullptr;
}

}  // namespace

extern "C" {

void* malloc(size_t bytes) { return take(bytes); }

void free(void* memory) {
  if (!memory) return;
  Block* block = static_cast<Block*>(memory) - 1;
  Block *before = nullptr, *after = free_list();
  while (after && after < block) before = after, after = after->next;
  block->next = after;
  (before ? before->next : free_list()) = block;
  merge_with_next(block);
  if (before) merge_with_next(before);
}

void* calloc(size_t count, size_t size) {
  void* memory = size && count > SIZE_MAX / size ? nullptr : take(count * size);
  return memory ? std::memset(memory, 0, count * size) : nullptr;
}

void* realloc(void* old, size_t bytes) {
  void* memory = take(bytes);
  if (!memory || !old) return memory;
  const size_t had = (static_cast<Block*>(old)[-1].units - 1) * sizeof(Block);
  std::memcpy(memory, old, had < bytes ? had : bytes);
  free(old);
  return memory;
}

}  // extern "C"

namespace edgedl::bare_metal {

void* BarePort::allocate(size_t bytes) { return take(bytes); }

void BarePort::release(void* block) { free(block); }

size_t BarePort::free_bytes() {
  size_t units = 0;
  for (const Block* block = free_list(); block; block = block->next) units += block->units - 1;
  return units * sizeof(Block);
}

}  // namespace edgedl::bare_metal
