#include "support/cpu_features.hpp"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace halyard::detail {
namespace {

#if defined(__x86_64__)

// All zeros for a leaf that the processor lacks.
struct CpuidLeaf {
  explicit CpuidLeaf(uint32_t leaf, uint32_t subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }

  uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
};

// The sets of registers that the operating system saves, without which their instructions fault.
uint32_t saved_register_sets() {
  constexpr uint32_t has_xgetbv = 1U << 27;
  uint32_t low = 0;
  if ((CpuidLeaf(1).ecx & has_xgetbv) != 0) {
    asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  }
  return low;
}

// The bits are those of Intel's and AMD's manuals, which other vendors follow.
std::vector<CpuFeature> detect_cpu_features() {
  const uint32_t saved = saved_register_sets();
  const auto needing = [saved](uint32_t sets) {
    return [is_saved = (saved & sets) == sets](uint32_t word, int bit) {
      return is_saved && (word >> bit & 1) != 0;
    };
  };
  const auto plain = needing(0);
  const auto avx = needing(0x6);
  const auto avx512 = needing(0xe6);
  const auto amx = needing(0x60000);
  const auto apx = needing(0x80000);

  const CpuidLeaf basic(1), seven(7), amd(0x80000001), amd_more(0x80000021), tiles(0x1e, 1);
  const CpuidLeaf seven_one(7, 1);
  const uint32_t avx10 = avx512(seven_one.edx, 19) ? CpuidLeaf(0x24).ebx & 0xff : 0;
  const bool has_apx = apx(seven_one.edx, 21);
  return {
      {"sse3", plain(basic.ecx, 0), 0},
      {"ssse3", plain(basic.ecx, 9), 1},
      {"sse4.1", plain(basic.ecx, 19), 2},
      {"sse4.2", plain(basic.ecx, 20), 3},
      {"sse4a", plain(amd.ecx, 6), 4},
      {"pclmul", plain(basic.ecx, 1)},
      {"gfni", plain(seven.ecx, 8)},

      {"bmi", plain(seven.ebx, 3)},
      {"bmi2", plain(seven.ebx, 8)},
      {"cmpccxadd", plain(seven_one.eax, 7)},
      {"crc32", plain(basic.ecx, 20)},
      {"cx16", plain(basic.ecx, 13)},
      {"lzcnt", plain(amd.ecx, 5)},
      {"movbe", plain(basic.ecx, 22)},
      {"movrs", plain(seven_one.eax, 31)},
      {"popcnt", plain(basic.ecx, 23)},
      {"raoint", plain(seven_one.eax, 3)},
      {"sahf", plain(amd.ecx, 0)},
      {"tbm", plain(amd.ecx, 21)},

      {"avx", avx(basic.ecx, 28), 10},
      {"fma", avx(basic.ecx, 12), 11},
      {"fma4", avx(amd.ecx, 16), 12},
      {"xop", avx(amd.ecx, 11), 13},
      {"f16c", avx(basic.ecx, 29), 14},
      {"avx2", avx(seven.ebx, 5), 15},
      {"vpclmulqdq", avx(seven.ecx, 10)},
      {"avxvnni", avx(seven_one.eax, 4)},
      {"avxifma", avx(seven_one.eax, 23)},
      {"avxvnniint8", avx(seven_one.edx, 4)},
      {"avxneconvert", avx(seven_one.edx, 5)},
      {"avxvnniint16", avx(seven_one.edx, 10)},

      {"avx512f", avx512(seven.ebx, 16), 20},
      {"avx512cd", avx512(seven.ebx, 28), 21},
      {"avx512vl", avx512(seven.ebx, 31), 22},
      {"avx512dq", avx512(seven.ebx, 17), 23},
      {"avx512bw", avx512(seven.ebx, 30), 24},
      {"avx512ifma", avx512(seven.ebx, 21), 25},
      {"avx512vbmi", avx512(seven.ecx, 1), 26},
      {"avx512vpopcntdq", avx512(seven.ecx, 14), 27},
      {"avx512vnni", avx512(seven.ecx, 11), 28},
      {"avx512vbmi2", avx512(seven.ecx, 6), 29},
      {"avx512bitalg", avx512(seven.ecx, 12), 30},
      {"avx512bf16", avx512(seven_one.eax, 5), 31},
      {"avx512fp16", avx512(seven.edx, 23), 32},
      {"avx512vp2intersect", avx512(seven.edx, 8)},
      {"avx512bmm", avx512(amd_more.eax, 23)},
      {"avx10.1", avx10 >= 1},
      {"avx10.1-256", avx10 >= 1},
      {"avx10.1-512", avx10 >= 1},
      {"avx10.2", avx10 >= 2},
      {"avx10.2-256", avx10 >= 2},
      {"avx10.2-512", avx10 >= 2},

      // These have bits too, but a kernel that chose AMX by them would lack the permission.
      {"amx-tile", amx(seven.edx, 24)},
      {"amx-bf16", amx(seven.edx, 22)},
      {"amx-int8", amx(seven.edx, 25)},
      {"amx-fp16", amx(seven_one.eax, 21)},
      {"amx-complex", amx(seven_one.edx, 8)},
      {"amx-fp8", amx(tiles.eax, 4)},
      {"amx-tf32", amx(tiles.eax, 6)},
      {"amx-avx512", amx(tiles.eax, 7)},
      {"amx-movrs", amx(tiles.eax, 8)},

      // LLVM names the parts of APX one by one.
      {"ccmp", has_apx},
      {"cf", has_apx},
      {"egpr", has_apx},
      {"jmpabs", has_apx},
      {"ndd", has_apx},
      {"nf", has_apx},
      {"ppx", has_apx},
      {"push2pop2", has_apx},
      {"zu", has_apx},
  };
}

#elif defined(__aarch64__)

std::vector<CpuFeature> detect_cpu_features() {
  const auto has = [](uint64_t bit) { return (getauxval(AT_HWCAP) & bit) != 0; };
  const auto has2 = [](uint64_t bit) { return (getauxval(AT_HWCAP2) & bit) != 0; };
  return {
      {"fp-armv8", has(HWCAP_FP), 0},
      {"neon", has(HWCAP_ASIMD)},
      {"lse", has(HWCAP_ATOMICS), 1},
      {"fullfp16", has(HWCAP_ASIMDHP), 10},
      {"fp16fml", has(HWCAP_ASIMDFHM), 11},
      {"dotprod", has(HWCAP_ASIMDDP), 12},
      {"i8mm", has2(HWCAP2_I8MM), 13},
      {"bf16", has2(HWCAP2_BF16), 14},
      {"sve", has(HWCAP_SVE), 20},
      {"sve2", has2(HWCAP2_SVE2), 21},
      {"complxnum", has(HWCAP_FCMA)},
      {"rcpc", has(HWCAP_LRCPC)},
      {"rdm", has(HWCAP_ASIMDRDM)},
      {"sha3", has(HWCAP_SHA3)},
      {"sve2-bitperm", has2(HWCAP2_SVEBITPERM)},
      {"f32mm", has2(HWCAP2_SVEF32MM)},
      {"f64mm", has2(HWCAP2_SVEF64MM)},
  };
}

#endif

}  // namespace

std::span<const CpuFeature> known_cpu_features() {
  // Never destroyed, since a library may be loading while the process exits.
  static const auto* known = new std::vector(detect_cpu_features());
  return *known;
}

const CpuFeature* find_cpu_feature(std::string_view name) {
  const std::span<const CpuFeature> known = known_cpu_features();
  const auto found = std::ranges::find(known, name, &CpuFeature::name);
  return found == known.end() ? nullptr : &*found;
}

}  // namespace halyard::detail
