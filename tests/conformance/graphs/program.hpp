// A random program as plain data, so that any of its steps can be taken out.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace halyard::conformance::graphs {

inline constexpr uint32_t buffer_words = 64;
inline constexpr uint32_t buffer_bytes = 4 * buffer_words;
inline constexpr uint32_t local_buffers = 6;  // the rest are on a second device
inline constexpr uint32_t all_buffers = 8;

enum class Action {
  fill,
  update,
  copy,
  detour,     // a copy by way of a queue-ordered allocation
  host_call,  // this and the rest multiply and add
  dispatch,
  indirect,
  execute,  // of one recording that all steps share, which copies first
};

// What a step waits for besides its hazards. Any of these fails it while it is still held, so it
// never runs, and the model stays exact.
enum class Doom {
  none,
  failed_fence,
  failed_host_call,
  failed_dispatch,  // the device itself reports this one
  previous_doom,    // the last doomed step, if there is one
};

struct Step {
  bool reads_source() const;

  Action action;
  Doom doom;
  uint32_t queue;  // modulo the count of those that can do it
  uint32_t source;
  uint32_t source_offset;
  uint32_t target;
  uint32_t offset;
  uint32_t length;
  uint32_t value;
};

using Program = std::vector<Step>;

Program random_program(uint64_t seed, size_t length, std::span<const Action> actions,
                       std::span<const Doom> dooms);

std::string to_text(const Step& step);

// Takes steps out for as long as the program still fails.
Program shrink(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace halyard::conformance::graphs
