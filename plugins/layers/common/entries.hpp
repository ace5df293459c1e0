// Reads the entry points of an executable that the core has introduced to a layer.
#pragma once

#include <cstddef>

#include "halyard/layer.h"

namespace halyard::plugin {

// The core may know a longer hy_entry than this plugin does, so the first one's size is the stride.
inline const hy_entry& entry_at(const hy_layer_object& executable, size_t index) {
  const auto* const bytes = reinterpret_cast<const std::byte*>(executable.entries);
  return *reinterpret_cast<const hy_entry*>(bytes + index * executable.entries->size);
}

}  // namespace halyard::plugin
