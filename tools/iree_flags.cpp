#include "iree_flags.hpp"

#include <fmt/format.h>

namespace halyard::tools {

std::optional<std::string> explain_iree_flag(std::string_view argument) {
  // The first start that fits counts.
  static constexpr std::pair<std::string_view, std::string_view> remedies[] = {
      {"--task_topology_max_group_count", "use --task_topology_group_count"},
      {"--task_topology_", "workers go on the cores that the process may use, so use taskset"},
      {"--task_", "workers need no tuning, but for --task_topology_group_count"},
      {"--dump_task_topologies", "`halyard devices` shows the workers of each NUMA node"},
      {"--vulkan_validation_layers", "use --device='vulkan://?validation=1'"},
      {"--vulkan_debug_", "set HALYARD_LOG=info"},
      {"--vulkan_", "options go in the URI, and --dump_devices=vulkan lists them"},
      {"--cuda_default_index", "use --device=cuda://N"},
      {"--cuda_", "options go in the URI, and --dump_devices=cuda lists them"},
      {"--hip_", "no driver for HIP comes with Halyard"},
      {"--print_device_statistics", "use --print_statistics"},
      {"--device_profiling_", "a trace has all of the work, so filter it in Perfetto"},
      {"--device_capture_", "start halyard from the capture tool"},
      {"--instrument_file", "compile the program without instrumentation"},
      {"--agents_md", "the manual is in docs/"},
      {"--benchmark_min_time", "use `halyard bench --seconds`"},
      {"--benchmark_repetitions", "use `halyard bench --calls`"},
      {"--benchmark_", "`halyard bench` has --calls, --seconds and --json"},
      {"--batch_", "`halyard bench` times one call at a time"},
      {"--time_unit", "`halyard bench` reports microseconds"},
  };
  for (const auto& [start, remedy] : remedies) {
    if (argument.starts_with(start)) {
      return fmt::format("{} is a flag of IREE's that Halyard lacks: {}",
                         argument.substr(0, argument.find('=')), remedy);
    }
  }
  return std::nullopt;
}

}  // namespace halyard::tools
