// Which instructions the processor has, among those that LLVM uses for ordinary code.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace halyard::detail {

struct CpuFeature {
  std::string_view name;          // LLVM's, such as "avx2"
  bool present;                   // the processor has it, and the system saves its registers
  std::optional<uint32_t> bit{};  // in the first word of features that IREE's kernels see
};

std::span<const CpuFeature> known_cpu_features();
// Null for a feature of another architecture, or one such as "sgx" that ordinary code never uses.
const CpuFeature* find_cpu_feature(std::string_view name);

}  // namespace halyard::detail
