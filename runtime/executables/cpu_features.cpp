#include "executables/cpu_features.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "support/cpu_features.hpp"

namespace halyard::runtime::executables {
namespace {

#if defined(__x86_64__)
// It enlarges the signal frames of the whole process, so only a program that names AMX causes it.
bool may_use_amx() {
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
}
#endif

}  // namespace

uint64_t host_cpu_features() {
  uint64_t word = 0;
  for (const detail::CpuFeature& feature : detail::known_cpu_features()) {
    if (feature.present && feature.bit) {
      word |= uint64_t{1} << *feature.bit;
    }
  }
  return word;
}

std::optional<bool> host_has(std::string_view feature) {
  const detail::CpuFeature* known = detail::find_cpu_feature(feature);
  if (known == nullptr) {
    return std::nullopt;
  }
#if defined(__x86_64__)
  if (known->present && feature.starts_with("amx-")) {
    return may_use_amx();
  }
#endif
  return known->present;
}

}  // namespace halyard::runtime::executables
