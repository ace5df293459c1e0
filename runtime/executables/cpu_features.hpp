// Which instructions the processor has.
#pragma once

#include <string_view>

#include "executables/cpu_abi.hpp"

namespace halyard::runtime::executables {

abi::CpuFeatures host_cpu_features();

// By the compiler's name for a feature, such as "avx2". False for one that has no bit in those
// words.
bool host_lacks(std::string_view feature);

}  // namespace halyard::runtime::executables
