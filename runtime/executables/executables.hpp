// The executables inside a compiled program: which a device takes, and loading them.
//
// Linking this offers IREE's CPU formats on every device that runs kernels on the host.
#pragma once

#include <unordered_map>

#include "halyard/device.hpp"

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

// What the device takes and how to compile for it, as a clause for the end of an error:
// "vulkan://0 takes vulkan-spirv-fb, so compile with --iree-hal-target-device=vulkan".
std::string compile_advice(const Device& device);

// As the compiler spells a kernel's name for a back end that takes only identifiers.
std::string as_identifier(std::string_view name);

// The kernels of one executable, numbered as the compiler numbered them.
class Exports {
 public:
  // The bytes are not needed afterwards. A format that the device itself lists reaches its driver
  // untouched, with constant i as the specialisation with the id i.
  static Result<Exports> load(const Device& device, std::string_view format,
                              std::span<const std::byte> bytes,
                              std::span<const uint32_t> constants = {});

  // A SPIR-V kernel may take fewer bindings and constants than the program gives. Those left over
  // are the last ones.
  std::span<const Kernel> kernels() const { return kernels_; }
  // The kernel's index in kernels().
  Result<uint32_t> find(std::string_view name) const;

 private:
  std::vector<Kernel> kernels_;
  std::unordered_map<std::string_view, uint32_t> ordinals_;  // the kernels own the names
};

}  // namespace halyard::runtime::executables
