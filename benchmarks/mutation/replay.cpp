// Replays what `verify` sent to a device, under each mutant in turn. A mutant is found as `verify`
// would find it: by a wrong digest, a write past the arena, a crash or a hang.
//
// Usage: replay RECORDING. It prints a line for each mutant: its marks at load, its marks while
// running, and whether it was found.
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bitset>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <vector>

#include "edgedl/detail/crc32.hpp"
#include "edgedl/model.hpp"
#include "switch.hpp"

int mutation::active = -1;
unsigned char mutation::marks[MUTANTS];

namespace {

constexpr int filler = 0xa5, guard_bytes = 16;  // as in the app
constexpr int slack = 1 << 16;                  // so that a stray write spoils no other trial

using Bytes = std::vector<unsigned char>;

struct Trial {
  edgedl::Model model;
  unsigned char* arena;
  size_t arena_bytes;
  Bytes samples;  // for each: its inputs and state, then every layer's digests
  std::bitset<MUTANTS> differed;
  long microseconds;
};

bool read_block(FILE* file, Bytes& block) {
  uint32_t size;
  if (fread(&size, sizeof size, 1, file) != 1) return false;
  block.resize(size);
  return fread(block.data(), 1, size, file) == size;
}

unsigned char* allocate(size_t bytes) {
  return static_cast<unsigned char*>(calloc(bytes + 2 * slack, 1)) + slack;
}

bool passes(Trial& trial) {
  edgedl::Model& model = trial.model;
  memset(trial.arena, filler, trial.arena_bytes + guard_bytes);
  for (auto* at = trial.samples.data(); at != trial.samples.data() + trial.samples.size();) {
    for (int index = 0; index < model.input_count(); at += model.input(index++).bytes()) {
      memcpy(model.input(index).data, at, model.input(index).bytes());
    }
    for (int index = 0; index < model.state_count(); at += model.state(index++).bytes()) {
      memcpy(model.state(index).data, at, model.state(index).bytes());
    }
    for (int layer = 0; layer < model.layer_count(); ++layer) {
      if (!model.run_layer(layer).ok()) return false;
      for (int index = 0; model.layer_output(layer, index).data; ++index, at += 4) {
        const edgedl::View output = model.layer_output(layer, index);
        const uint32_t digest = edgedl::detail::crc32(output.data, output.bytes());
        if (memcmp(&digest, at, 4) != 0) return false;
      }
    }
  }
  for (int i = 0; i < guard_bytes; ++i) {
    if (trial.arena[trial.arena_bytes + i] != filler) return false;
  }
  return true;
}

bool is_found(int mutant, std::deque<Trial>& trials) {
  if (fork() == 0) {
    mutation::active = mutant;
    for (Trial& trial : trials) {
      if (!trial.differed[mutant]) continue;
      const long limit = 50000 + 30 * trial.microseconds;
      const itimerval timer = {{0, 0}, {limit / 1000000, limit % 1000000}};
      setitimer(ITIMER_VIRTUAL, &timer, nullptr);
      if (!passes(trial)) _exit(1);
    }
    _exit(0);
  }
  int status;
  wait(&status);
  return status != 0;
}

// Adds the marks to `all`, and clears them.
std::bitset<MUTANTS> collect(Bytes& all) {
  std::bitset<MUTANTS> differed;
  for (int mutant = 0; mutant < MUTANTS; mutation::marks[mutant++] = 0) {
    all[mutant] |= mutation::marks[mutant];
    differed[mutant] = mutation::marks[mutant] & mutation::differed;
  }
  return differed;
}

}  // namespace

int main(int, char** arguments) {
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  FILE* recording = fopen(arguments[1], "rb");
  std::deque<Trial> trials;
  Bytes at_load(MUTANTS), at_run(MUTANTS);
  for (Bytes image; read_block(recording, image);) {
    Trial& trial = trials.emplace_back();
    read_block(recording, trial.samples);
    const void* kept = memcpy(allocate(image.size()), image.data(), image.size());
    trial.arena_bytes = edgedl::Model::arena_bytes(kept, image.size());
    trial.arena = allocate(trial.arena_bytes);
    const bool loaded = trial.model.load(kept, image.size(), trial.arena, trial.arena_bytes).ok();
    const size_t frame_bytes = edgedl::Model::frame_bytes(kept, image.size());
    const bool ready =
        loaded && (!frame_bytes || trial.model.set_frame(allocate(frame_bytes), frame_bytes).ok());
    collect(at_load);
    const clock_t start = clock();
    if (!ready || !passes(trial)) {
      fprintf(stderr, "trial %zu fails without any mutant\n", trials.size());
      return 1;
    }
    trial.microseconds = clock() - start;
    trial.differed = collect(at_run);
  }
  for (int mutant = 0; mutant < MUTANTS; ++mutant) {
    const bool found = (at_run[mutant] & mutation::differed) && is_found(mutant, trials);
    printf("%d %d %d\n", at_load[mutant], at_run[mutant], found);
  }
}
