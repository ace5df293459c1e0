// Reads the names that the compiler gives to kernels, such as
// "main_dispatch_3_matmul_4x8x16_f16xf16xf32". No flag strips them. A name holds the function, a
// number, and the main operation with its sizes and the element types of its operands.
#pragma once

#include <string_view>
#include <vector>

namespace halyard::runtime::executables {

// The parts point into the name, and are empty for a name of any other form.
struct KernelName {
  explicit KernelName(std::string_view name);

  bool has_word(std::string_view word) const;

  std::string_view function;
  bool is_first = false;                // among the function's kernels
  std::vector<std::string_view> types;  // the operation's last part, split at 'x'
  std::string_view operation;           // "matmul_4x8x16_f16xf16xf32"
  std::vector<std::string_view> words;  // of the operation, each once, split at '_' and 'x'
};

}  // namespace halyard::runtime::executables
