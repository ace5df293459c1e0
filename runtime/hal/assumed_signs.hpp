// The functions in which a Vulkan kernel reads i8 as signed although the file cannot confirm it
// (see executables/spirv_signs.hpp). A caller that passes ui8 to one shows that it may be unsigned.
#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "executables/executables.hpp"

namespace halyard::hal {

// Any number of threads may use it at once.
class AssumedSigns {
 public:
  void add(const runtime::executables::Exports& exports);
  // Call it when a ui8 tensor is given for a plain i8. Fails if such a function is running.
  Status check_unsigned_input(std::string_view input) const;

 private:
  std::atomic<bool> has_any_ = false;  // spares the calls of all other programs the lock
  mutable std::mutex mutex_;
  std::vector<const vm::Export*> functions_;  // only compared, so they need not be alive
};

}  // namespace halyard::hal
