#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "harness/report.hpp"
#include "subjects.hpp"

namespace halyard::bench {
namespace {

Rows rows_matching(const std::vector<std::string>& filters) {
  Rows rows;
  // Footprint is first, while the process is small and growth shows most.
  for (const auto subject :
       {footprint_rows,    latency_rows,    hook_rows,           dispatch_rows, transfer_rows,
        scaling_rows,      vulkan_rows,     cuda_rows,           link_rows,     file_rows,
        async_rows,        collective_rows, parameter_rows,      program_rows,  onnx_runtime_rows,
        compile_step_rows, serving_rows,    outside_kernel_rows, tool_rows,     python_rows,
        jax_rows}) {
    for (const Row& row : subject()) {
      if (std::ranges::all_of(filters, [&](const std::string& filter) {
            return row.name.find(filter) != std::string::npos;
          })) {
        rows.push_back(row);
      }
    }
  }
  return rows;
}

int run(int argc, char** argv) {
  CLI::App app("Measures Halyard beside baselines.");
  std::string json;
  std::vector<std::string> filters;
  app.add_option("--json", json, "Also write the results to this file")->type_name("FILE");
  app.add_option("--filter", filters, "Run only the rows whose name contains each of these")
      ->allow_extra_args(false);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }

  const Rows rows = rows_matching(filters);
  if (rows.empty()) {
    fmt::print(stderr, "halyard_bench: no row has '{}' in its name\n",
               fmt::join(filters, "' and '"));
    return 2;
  }

  // Halyard reads the affinity once, which must happen before any row pins this thread.
  list_numa_nodes();

  Report report;
  for (const Row& row : rows) {
    report.run(row);
  }
  if (!json.empty()) {
    report.write_json(json);
  }
  return report.failed() ? 1 : 0;
}

}  // namespace
}  // namespace halyard::bench

int main(int argc, char** argv) {
  try {
    return halyard::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "halyard_bench: %s\n", error.what());
    return 1;
  }
}
