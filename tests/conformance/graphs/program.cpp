#include "conformance/graphs/program.hpp"

#include <array>
#include <random>
#include <sstream>

namespace halyard::conformance::graphs {
namespace {

Step random_step(std::mt19937_64& random, Action action, Doom doom) {
  // The standard's distributions differ between libraries, and a seed must mean one program.
  const auto below = [&](uint32_t bound) { return static_cast<uint32_t>(random() % bound); };
  const bool any_device =
      action == Action::copy || action == Action::detour || action == Action::host_call;
  const uint32_t buffers = any_device ? all_buffers : local_buffers;
  Step step{.action = action, .doom = doom, .queue = below(1000), .target = below(buffers)};
  step.source = (step.target + 1 + below(buffers - 1)) % buffers;
  step.value = below(UINT16_MAX);
  step.length = buffer_bytes;
  if (action < Action::host_call) {
    // Half are aligned, so that hardware with limits gets some to do by itself.
    const uint32_t unit = below(2) == 0 ? 64 : 1;
    step.length = below(buffer_bytes / 2 / unit + 1) * unit;
    step.length -= action == Action::fill ? step.length % 2 : 0;
    step.offset = below((buffer_bytes - step.length) / unit + 1) * unit;
    step.source_offset = below((buffer_bytes - step.length) / unit + 1) * unit;
  }
  return step;
}

}  // namespace

bool Step::reads_source() const {
  return action == Action::copy || action == Action::detour || action == Action::execute;
}

Program random_program(uint64_t seed, size_t length, std::span<const Action> actions,
                       std::span<const Doom> dooms) {
  std::mt19937_64 random(seed);
  Program program;
  while (program.size() < length) {
    const Action action = actions[random() % actions.size()];
    const bool doomed = !dooms.empty() && random() % 6 == 0;
    program.push_back(
        random_step(random, action, doomed ? dooms[random() % dooms.size()] : Doom::none));
  }
  return program;
}

std::string to_text(const Step& step) {
  static constexpr std::array actions{"fill",      "update",   "copy",     "detour",
                                      "host_call", "dispatch", "indirect", "execute"};
  static constexpr std::array dooms{"", ", after a failed fence", ", after a failed host call",
                                    ", after a failed dispatch", ", after the last failed step"};
  std::ostringstream text;
  text << actions.at(static_cast<size_t>(step.action)) << ", " << step.length << " bytes of buffer "
       << step.target << " at " << step.offset;
  if (step.reads_source()) {
    text << ", from buffer " << step.source << " at " << step.source_offset;
  } else {
    text << ", with " << step.value;
  }
  text << dooms.at(static_cast<size_t>(step.doom));
  return text.str();
}

Program shrink(Program program, const std::function<bool(const Program&)>& fails) {
  for (ptrdiff_t width = std::ssize(program) / 2; width > 0;) {
    const size_t before = program.size();
    for (ptrdiff_t start = 0; start < std::ssize(program);) {
      Program shorter = program;
      shorter.erase(shorter.begin() + start,
                    shorter.begin() + std::min(start + width, std::ssize(shorter)));
      if (!shorter.empty() && fails(shorter)) {
        program = std::move(shorter);
      } else {
        start += width;
      }
    }
    // Taking one step out may make another needless.
    width = width == 1 && program.size() < before ? 1 : width / 2;
  }
  return program;
}

}  // namespace halyard::conformance::graphs
