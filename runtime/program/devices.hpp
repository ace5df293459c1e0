// The devices that a program's options name, and their lead.
#pragma once

#include "halyard/program.hpp"
#include "vm/object.hpp"

namespace halyard::detail {

// Those that are open already, or else a new group. There is one at least.
Result<std::vector<Device>> open_devices(const ProgramOptions& options);

// Replaces each tensor that lies on another device with a copy, which is made once `computed` is
// reached. The fence that it gives stands for both.
Result<Fence> gather_results(const Device& lead, const Fence& computed,
                             std::span<vm::Value> results);

}  // namespace halyard::detail
