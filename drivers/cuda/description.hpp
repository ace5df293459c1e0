// What the core is told of a GPU. Making it creates no context.
#pragma once

#include <array>
#include <string>

#include "api.hpp"

namespace halyard::cuda {

// One computes. Two transfer, so that an upload and a download can each have a copy engine.
inline constexpr uint32_t queue_count = 3;

enum : uint32_t { device_heap, pinned_heap };

// Together these fill the 4 KiB of parameters that every GPU takes.
inline constexpr uint32_t max_bindings = 256;
inline constexpr uint32_t max_constants = 512;
// An update's bytes travel as a parameter too. builtins.ptx has the same number.
inline constexpr uint32_t max_update_length = 4064;
// Kernels load up to 16 bytes at once, and a misaligned load ruins the context.
inline constexpr uint32_t binding_alignment = 16;

class Description {
 public:
  explicit Description(int ordinal);
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

  const hy_device_info& info() const { return info_; }
  const hy_target_extension& target() const { return target_; }

 private:
  std::array<char, 256> name_{};
  std::array<hy_heap_info, 2> heaps_{};
  std::string major_;
  std::string minor_;
  std::array<hy_property, 3> properties_{};
  hy_device_info info_{};
  std::string driver_version_;  // as a number, for the target
  std::string version_text_;
  std::array<hy_property, 4> settings_{};
  hy_target_extension target_{};
};

}  // namespace halyard::cuda
