// What a GPU measures: its memory from CUDA, and its temperature and power from NVML.
#pragma once

#include "api.hpp"

namespace halyard::cuda {

extern const hy_counters_extension counters;

}  // namespace halyard::cuda
