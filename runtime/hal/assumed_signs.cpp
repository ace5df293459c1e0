#include "hal/assumed_signs.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "vm/machine.hpp"

namespace halyard::hal {

void AssumedSigns::add(const runtime::executables::Exports& exports) {
  for (const runtime::executables::LoadedKernel& kernel : exports.loaded()) {
    if (kernel.takes_bytes_as_signed == nullptr) {
      continue;
    }
    const std::lock_guard lock(mutex_);
    if (std::ranges::count(functions_, kernel.takes_bytes_as_signed) == 0) {
      functions_.push_back(kernel.takes_bytes_as_signed);
    }
    has_any_ = true;
  }
}

Status AssumedSigns::check_unsigned_input(std::string_view input) const {
  if (!has_any_) {
    return {};
  }
  const std::vector<vm::CallSite> stack = vm::Machine::current().call_stack();
  const std::lock_guard lock(mutex_);
  for (const vm::CallSite& place : stack) {
    for (const vm::Export& function : place.module->exports) {
      if (function.function == place.function && std::ranges::count(functions_, &function) > 0) {
        return {Code::unsupported,
                fmt::format("{} is ui8, but '{}' has a multiply that would read i8 as signed, "
                            "because the compiler does not record cast_unsigned; declare unsigned "
                            "arguments, as in {{iree.abi.encoding = tensor<4xui8>}}, or pass i8",
                            input, function.name)};
      }
    }
  }
  return {};
}

}  // namespace halyard::hal
