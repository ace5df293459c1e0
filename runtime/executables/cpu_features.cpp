#include "executables/cpu_features.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <initializer_list>
#include <vector>

namespace halyard::runtime::executables {
namespace {

struct CpuFeature {
  std::string_view name;
  bool present;
  uint32_t bit = 0;
};

std::vector<CpuFeature> known_cpu_features() {
  std::vector<CpuFeature> known;
  // The features of a family have consecutive bits.
  const auto add_from = [&](uint32_t bit, std::initializer_list<CpuFeature> family) {
    for (const CpuFeature& feature : family) {
      known.push_back({feature.name, feature.present, bit++});
    }
  };
#if defined(__x86_64__)
  // AMX is left out, since using it takes a permission that affects the whole process.
#define HAS(name) {name, static_cast<bool>(__builtin_cpu_supports(name))}
  add_from(0, {HAS("sse3"), HAS("ssse3"), HAS("sse4.1"), HAS("sse4.2"), HAS("sse4a")});
  add_from(10, {HAS("avx"), HAS("fma"), HAS("fma4"), HAS("xop"), HAS("f16c"), HAS("avx2")});
  add_from(20, {HAS("avx512f"), HAS("avx512cd"), HAS("avx512vl"), HAS("avx512dq"), HAS("avx512bw"),
                HAS("avx512ifma"), HAS("avx512vbmi"), HAS("avx512vpopcntdq"), HAS("avx512vnni"),
                HAS("avx512vbmi2"), HAS("avx512bitalg"), HAS("avx512bf16"), HAS("avx512fp16")});
#undef HAS
#elif defined(__aarch64__)
  const auto has = [](uint64_t bit) { return (getauxval(AT_HWCAP) & bit) != 0; };
  const auto has2 = [](uint64_t bit) { return (getauxval(AT_HWCAP2) & bit) != 0; };
  add_from(0, {{"fp-armv8", has(HWCAP_FP)}, {"lse", has(HWCAP_ATOMICS)}});
  add_from(10, {{"fullfp16", has(HWCAP_ASIMDHP)},
                {"fp16fml", has(HWCAP_ASIMDFHM)},
                {"dotprod", has(HWCAP_ASIMDDP)},
                {"i8mm", has2(HWCAP2_I8MM)},
                {"bf16", has2(HWCAP2_BF16)}});
  add_from(20, {{"sve", has(HWCAP_SVE)}, {"sve2", has2(HWCAP2_SVE2)}});
#endif
  return known;
}

}  // namespace

abi::CpuFeatures host_cpu_features() {
  abi::CpuFeatures words = {};
  for (const CpuFeature& feature : known_cpu_features()) {
    words[0] |= (feature.present ? uint64_t{1} : 0) << feature.bit;
  }
  return words;
}

bool host_lacks(std::string_view feature) {
  static const std::vector<CpuFeature> known = known_cpu_features();
  return std::ranges::any_of(
      known, [&](const CpuFeature& each) { return each.name == feature && !each.present; });
}

}  // namespace halyard::runtime::executables
