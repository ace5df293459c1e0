// The executables inside a compiled program: which a device takes, and loading them.
//
// Linking this offers IREE's CPU formats on every device that runs kernels on the host.
#pragma once

#include <unordered_map>

#include "executables/dispatch_conditions.hpp"

namespace halyard::vm {
struct Module;
}

namespace halyard::runtime::executables {

// `format` is the compiler's name for it, such as "vulkan-spirv-fb".
bool takes_format(const Device& device, std::string_view format);

// What a program may know the device as: its own ids, and the compiler's name for each kind of
// device whose executables it takes.
std::vector<std::string> device_ids(const Device& device);

// The answer to a program's question about formats, or about what kernels may use. It is empty for
// any other question.
std::optional<int64_t> answer_query(const Device& device, std::string_view category,
                                    std::string_view key);

// The ids under which the stock compiler makes kernels for the device.
std::vector<std::string_view> compiler_ids(const Device& device);

// What the device takes and how to compile for it, as a clause for the end of an error:
// "cuda://0 takes cuda-nvptx-fb, so compile with --iree-hal-target-device=cuda ...".
std::string compile_advice(const Device& device);

// Returns an error that names an operation which the program needs and none of the devices offers.
Status check_operations(const vm::Module& program, std::span<const Device> devices);

// The features that a device of the right kind lacks for a format, such as "bufferDeviceAddress".
std::vector<std::string_view> features_lacking_for(const Device& device, std::string_view format);

// As the compiler spells a kernel's name for a back end that takes only identifiers.
std::string as_identifier(std::string_view name);

// The kernels of one executable, numbered as the compiler numbered them.
class Exports {
 public:
  Exports() = default;
  Exports(Exports&&) = default;
  Exports& operator=(Exports&&) = default;

  // The bytes are not needed afterwards. A format that the device itself lists reaches its driver
  // untouched, with constant i as the specialisation with the id i. `program` is the one that holds
  // the executable, and tells what the kernels were compiled for.
  static Result<Exports> load(const Device& device, std::string_view format,
                              std::span<const std::byte> bytes,
                              std::span<const uint32_t> constants = {},
                              const vm::Module* program = nullptr);

  // A SPIR-V kernel may take fewer bindings and constants than the program gives. Those left over
  // are the last ones. A kernel that the device cannot run is empty, and check_dispatch says why.
  std::span<const Kernel> kernels() const { return kernels_; }
  std::span<const LoadedKernel> loaded() const { return loaded_; }
  // The kernel's index in kernels().
  Result<uint32_t> find(std::string_view name) const;
  // Fails if this dispatch of the kernel at that index cannot run, or would give wrong results.
  Status check_dispatch(size_t index, Grid grid, std::span<const Range> bindings,
                        std::span<const Constant> constants) const {
    return loaded_[index].conditions.check(loaded_[index].name, grid, bindings, constants);
  }

 private:
  std::vector<LoadedKernel> loaded_;
  std::vector<Kernel> kernels_;
  std::unordered_map<std::string_view, uint32_t> ordinals_;  // loaded_ owns the names
};

}  // namespace halyard::runtime::executables
