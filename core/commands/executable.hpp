// What Executable and Kernel handles hold.
#pragma once

#include "backend/backend.hpp"
#include "commands/operation_table.hpp"
#include "halyard/executable.hpp"
#include "hooks/identity.hpp"

namespace halyard::detail {

class ExecutableState;

inline bool has_binding_numbers(const hy_entry& entry) {
  return entry.binding_numbers && entry.binding_count != HY_ANY_COUNT;
}

inline std::span<const uint32_t> binding_numbers(const hy_entry& entry) {
  return {entry.binding_numbers, has_binding_numbers(entry) ? entry.binding_count : 0};
}

// A kernel lives inside its executable, and a shared pointer to the kernel keeps that alive.
struct KernelState {
  const Backend* backend;
  std::string name;
  hy_entry entry;
  std::string problem;  // why it cannot be dispatched, or empty
  const ExecutableState* executable;
  uint32_t index;
  const DeviceOperation* operation;  // null for a kernel that the driver loaded
};

class ExecutableState {
 public:
  ExecutableState(Backend& backend, const hy_executable& loaded, bool loose_bindings);
  ExecutableState(Backend& backend, std::unique_ptr<OperationTable> operations);
  ExecutableState(const ExecutableState&) = delete;
  ExecutableState& operator=(const ExecutableState&) = delete;
  ~ExecutableState();

  Status read_entries(const hy_executable& loaded, const hy_executable_source& source);

  const Identity& identity() const { return identity_; }
  const Backend& backend() const { return *backend_; }
  const std::vector<KernelState>& kernels() const { return kernels_; }
  std::span<const hy_entry> entries() const { return entries_; }
  bool has_loose_bindings() const { return loose_bindings_; }

 private:
  std::shared_ptr<Backend> backend_;
  void* handle_ = nullptr;
  std::unique_ptr<OperationTable> operations_;  // in place of the driver's handle
  std::vector<hy_entry> entries_;               // with the core's own stride
  std::vector<KernelState> kernels_;
  bool loose_bindings_ = false;
  Identity identity_;
};

}  // namespace halyard::detail
