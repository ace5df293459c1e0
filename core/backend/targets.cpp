#include "backend/targets.hpp"

#include <algorithm>
#include <array>

#include "support/cpu_features.hpp"
#include "support/text.hpp"

namespace halyard::detail {
namespace {

// A name of LLVM's for a processor, and comma-separated lists of the features that it implies.
struct NamedCpu {
  const char* name;
  std::array<std::string_view, 4> features;
};

#if defined(__x86_64__)

constexpr char host_triple[] = "x86_64-unknown-linux-gnu";

constexpr std::string_view with_avx2 =
    "sse3,ssse3,sse4.1,sse4.2,pclmul,popcnt,crc32,cx16,sahf,avx,avx2,fma,f16c,bmi,bmi2,lzcnt,movbe";
constexpr std::string_view with_avx512 = "avx512f,avx512cd,avx512vl,avx512dq,avx512bw";
constexpr std::string_view with_later_avx512 =
    "avx512ifma,avx512vbmi,avx512vbmi2,avx512vnni,avx512bitalg,avx512vpopcntdq,gfni,vpclmulqdq";

// Newest first. Only AMD's processors have SSE4a.
constexpr NamedCpu named_cpus[] = {
    {"znver5",
     {with_avx2, with_avx512, with_later_avx512, "sse4a,avx512bf16,avx512vp2intersect,avxvnni"}},
    {"znver4", {with_avx2, with_avx512, with_later_avx512, "sse4a,avx512bf16"}},
    {"znver3", {with_avx2, "sse4a,vpclmulqdq"}},
    {"znver2", {with_avx2, "sse4a"}},
    {"icelake-server", {with_avx2, with_avx512, with_later_avx512}},
    {"skylake-avx512", {with_avx2, with_avx512}},
    {"alderlake", {with_avx2, "gfni,vpclmulqdq,avxvnni"}},
    {"haswell", {with_avx2}},
    {"generic"}};

#else

constexpr char host_triple[] = "aarch64-unknown-linux-gnu";
constexpr NamedCpu named_cpus[] = {{"generic"}};

#endif

// The name decides how LLVM schedules instructions. It also turns features on, so it follows from
// the features and not from the model number: a virtual machine may hide some of its model's.
const char* name_of_host_cpu() {
  const auto has_all = [](std::string_view list) {
    return std::ranges::all_of(split_nonempty(list, ','), [](const std::string& name) {
      return find_cpu_feature(name)->present;
    });
  };
  return std::ranges::find_if(
             named_cpus,
             [&](const NamedCpu& cpu) { return std::ranges::all_of(cpu.features, has_all); })
      ->name;
}

// AMX needs a permission that enlarges every signal frame of the process, and the compiler's
// kernels do not use it. AVX10's names with a width are ones that LLVM has dropped.
bool belongs_in_target(std::string_view feature) {
  return !feature.starts_with("amx-") && !feature.ends_with("-256") && !feature.ends_with("-512");
}

std::string features_of_host_cpu() {
  std::string list;
  for (const CpuFeature& feature : known_cpu_features()) {
    if (feature.present && belongs_in_target(feature.name)) {
      list.append(list.empty() ? "+" : ",+").append(feature.name);
    }
  }
  return list;
}

struct HostTarget {
  const std::string features = features_of_host_cpu();
  const hy_property settings[4] = {
      {"triple", host_triple}, {"cpu", name_of_host_cpu()}, {"features", features.c_str()}, {}};
  const hy_target_extension table = {sizeof(table), 0, "llvm-cpu", settings};
};

}  // namespace

KernelTarget read_target(const hy_target_extension& table) {
  KernelTarget target = {table.backend};
  for (const hy_property* each = table.settings; each && each->name; ++each) {
    target.settings.emplace(each->name, each->value ? each->value : "");
  }
  return target;
}

const hy_target_extension& host_target_table() {
  static const auto* const host = new HostTarget();
  return host->table;
}

}  // namespace halyard::detail
