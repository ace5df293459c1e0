// The devices that a program's options name, and their lead.
#pragma once

#include <map>

#include "halyard/program.hpp"
#include "vm/module.hpp"
#include "vm/object.hpp"

namespace halyard::detail {

// Those that are open already, or else a new group. There is one at least.
Result<std::vector<Device>> open_devices(const ProgramOptions& options);

// Puts local-task in the place of each device that offers operations but can run none of the
// program's kernels, and moves that device to the end. Gives those devices by their former index.
Result<std::map<size_t, Device>> pair_accelerators(std::span<const vm::ModulePtr> modules,
                                                   const DriverPath& driver_path,
                                                   std::vector<Device>& devices);

// Replaces each tensor that lies on another device with a copy, which is made once `computed` is
// reached. The fence that it gives stands for both.
Result<Fence> gather_results(const Device& lead, const Fence& computed,
                             std::span<vm::Value> results);

}  // namespace halyard::detail
