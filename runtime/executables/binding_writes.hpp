// Which of its bindings a compiled kernel writes. Only CUDA's container says so. For the other
// formats, the answer comes from the kernel's code.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace halyard::runtime::executables {

// In order of strength. `certainly` means that the code has such a store, whether or not it runs.
enum class Written : uint8_t { never, possibly, certainly };

// Bit i is for binding i. The default says nothing.
struct BindingWrites {
  static constexpr size_t most_bindings = 64;

  uint64_t certain = 0;
  uint64_t possible = UINT64_MAX;

  Written at(size_t binding) const {
    if (binding >= most_bindings) {
      return Written::possibly;
    }
    if ((certain >> binding & 1) != 0) {
      return Written::certainly;
    }
    return (possible >> binding & 1) != 0 ? Written::possibly : Written::never;
  }
};

using WritesByKernel = std::map<std::string, BindingWrites, std::less<>>;

class ExecutableWrites {
 public:
  // The bytes must outlive it. A format that is not understood gives no answers.
  ExecutableWrites(std::string_view format, std::span<const std::byte> bytes);

  BindingWrites of(std::string_view kernel);

 private:
  void find_cpu_kernels(std::span<const std::byte> library);

  WritesByKernel known_;
  // A CPU kernel is read only when it is asked for. These are offsets into `code_`.
  std::map<std::string, size_t, std::less<>> cpu_entries_;
  std::span<const std::byte> code_;
};

}  // namespace halyard::runtime::executables
