// The instruction sets that CMakeLists.txt builds the library for, best first.
#pragma once

namespace halyard::local_task::operations {

struct InstructionSet {
  const char* name;
  bool (*is_supported)();
};

#ifdef __x86_64__
// These also ask whether the operating system saves the registers.
inline bool has_avx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
}

inline bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq");
}
#endif

inline constexpr InstructionSet instruction_sets[] = {
#ifdef __x86_64__
    {"avx512", has_avx512},
    {"avx2", has_avx2},
#elif defined(__aarch64__)
    {"neon", [] { return true; }},
#endif
    {"portable", [] { return true; }},
};

}  // namespace halyard::local_task::operations
