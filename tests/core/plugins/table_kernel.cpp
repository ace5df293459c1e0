// Built twice with different values, which GCC puts in symbols of the same names.
#include "halyard/kernel.h"

struct Filter {
  static constexpr uint32_t taps[2] = {TABLE_VALUE, TABLE_VALUE + 1};
};

template <class T>
struct Scale {
  static inline T factor = TABLE_VALUE + 2;
};

inline uint32_t& offset() {
  static volatile uint32_t seed = TABLE_VALUE + 3;
  static uint32_t value = seed;  // with a guard variable
  return value;
}

inline thread_local uint32_t bias = TABLE_VALUE + 4;

extern "C" uint32_t table_value(uint32_t index) {
  const uint32_t others[] = {Scale<uint32_t>::factor, offset(), bias};
  return index < 2 ? Filter::taps[index] : others[index - 2];
}

#ifdef WITH_NEIGHBOUR
extern "C" uint32_t neighbour_value();
extern "C" uint32_t ask_neighbour() { return neighbour_value(); }
#endif

static int look_up(const hy_kernel_call* call, const hy_workgroup* group) {
  static_cast<uint32_t*>(call->bindings[0])[group->id[0]] = table_value(group->id[0]);
  return 0;
}

HY_EXPORT_KERNELS(HY_KERNEL("look_up", look_up, 1, 0))
