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
  // The ranges have the same, true length.
  Changes(Range original, Range copy) : original_(std::move(original)), copy_(std::move(copy)) {}

  Status fetch();
  Status put_back() const;

 private:
  Range original_;
  Range copy_;
  std::vector<std::byte> before_;
};

}  // namespace halyard::hal
