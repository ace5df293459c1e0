// What a device's URI asks for. docs/vulkan.md describes each key.
#pragma once

#include <cstdint>
#include <string>

namespace halyard::vulkan {

enum class Validation { off, usage, synchronization };

struct Options {
  std::string pipeline_cache;
  Validation validation = Validation::off;
  uint32_t queues = 0;  // 0 follows the hardware
  bool compute_only = false;
  bool force_staging = false;
  bool force_non_coherent = false;
  bool min_limits = false;
};

}  // namespace halyard::vulkan
