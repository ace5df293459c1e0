// The `hal` module, through which compiled programs use devices.
#pragma once

#include <map>

#include "halyard/program.hpp"
#include "vm/module.hpp"

namespace halyard::hal {

inline constexpr std::string_view module_name = "hal";
inline constexpr uint32_t module_version = 7;

// The functions may not throw.
struct ModuleOptions {
  std::vector<Device> devices;  // one at least
  uint32_t lead = 0;            // the index of the one that holds what they share
  TraceSink trace_sink{};       // empty means standard error
  std::function<Status()> interrupt_check{};
  DriverPath driver_path{};                 // for the channel provider
  std::map<size_t, Device> accelerators{};  // by the index of the CPU whose operations each does
};

vm::ModulePtr create_module(ModuleOptions options);

// Refuses a module that was compiled for another version of this one, and names both.
Status check_version(const vm::Module& module);

// If a program failed to start because the devices do not suit it, this says what it needs, what
// they offer, and how to compile for them. Any other failure comes back as it is.
Status explain_start_failure(const Status& failure, std::span<const vm::ModulePtr> modules,
                             std::span<const Device> devices);

}  // namespace halyard::hal
