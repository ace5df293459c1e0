// A loaded module, and the kernels in it.
#pragma once

#include "context.hpp"
#include "halyard/operations.h"
#include "image.hpp"

namespace halyard::cuda {

class Module {
 public:
  Module(const Context& context, const Image& image);

  // It is fully loaded, as loading at the first launch would wait for running work.
  CUfunction function(const char* name) const;

 private:
  Owned<CUmodule, &Api::ModuleUnload> handle_;
};

// What hy_entry.handle points to.
struct Kernel {
  CUfunction function = nullptr;
  std::array<uint32_t, 3> workgroup_size{};
  uint32_t shared_memory = 0;
  std::string name;
  std::string problem;
  std::string constant_types{};             // for hy_entry
  const hy_operation* operation = nullptr;  // if it stands for one, and so has no function
};

inline const hy_operation* operation_of(const hy_dispatch& dispatch) {
  return static_cast<const Kernel*>(dispatch.entry)->operation;
}

inline bool is_operation(const hy_command& command) {
  return command.kind == HY_COMMAND_DISPATCH && operation_of(command.as.dispatch) != nullptr;
}

class Executable {
 public:
  Executable(const Context& context, const hy_executable_source& source);

  hy_executable describe() {
    return {this, entries_.data(), static_cast<uint32_t>(entries_.size())};
  }

 private:
  Executable(const Context& context, const hy_executable_source& source, const Image& image);

  Module module_;
  std::vector<Kernel> kernels_;
  std::vector<hy_entry> entries_;
};

}  // namespace halyard::cuda
