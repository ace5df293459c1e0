// Lends a kernel a copy of a range. Nothing says which bindings a kernel writes, so only the bytes
// that differ afterwards go back. That leaves alone both read-only memory and what other devices
// have written meanwhile.
#pragma once

#include <vector>

#include "halyard/buffer.hpp"

namespace halyard::hal {

// Both steps block, and act at once.
class Changes {
 public:
  // The ranges have the same, true length. `coherent` is whether every mapping is.
  Changes(Range original, Range copy, bool coherent)
      : original_(std::move(original)), copy_(std::move(copy)), coherent_(coherent) {}

  Status fetch();
  Status put_back() const;

 private:
  Status merge(uint64_t offset, std::span<const std::byte> after) const;

  Range original_;
  Range copy_;
  bool coherent_;
  std::vector<std::byte> before_;
};

}  // namespace halyard::hal
