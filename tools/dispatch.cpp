// `halyard dispatch`: runs one kernel on tensors.
#include <bit>

#include "common_flags.hpp"
#include "debug_flags.hpp"
#include "dispatch_arguments.hpp"
#include "formats/tensor/reader.hpp"
#include "results.hpp"
#include "support/text.hpp"

namespace halyard::tools {
namespace {

constexpr std::string_view dispatch_notes =
    R"(Inputs take bindings 0, 1, ... in order, and results follow. A result with N: in front takes
position N, and the others make room. A result is a VALUE too, which it holds when the kernel starts.

A VALUE is one of:
  2x2xf32=1,2,3,4   the elements, row by row; one alone is repeated, and none means zeros
  @x.npy            the first array of a NumPy file; +x.npy is the next, and *x.npy the rest
  4xf32=@x.bin      raw elements; 4xf32=+x.bin continues the file

Example:
  halyard dispatch --device=vulkan --executable=saxpy.spv --workgroups=4096 \
    --constant=f32=2.5 --constant=i32=262144 --input=@x.npy --input=@y.npy \
    --result=262144xf32 --output=@out.npy)";

struct DispatchOptions {
  std::string device;
  DriverPath driver_path;
  DebugFlags debugging;
  std::filesystem::path executable;
  ExecutableOptions loading{.launches = {Launch()}};
  std::string entry;
  Grid grid;
  std::vector<TypedConstant> constants;
  std::vector<formats::ValueSpec> inputs;
  std::vector<ResultBinding> results;
  ResultOptions delivery;
};

Result<uint32_t> parse_count(std::string_view text) {
  HALYARD_ASSIGN(const uint64_t count, parse_integer(text, 0, UINT32_MAX));
  return static_cast<uint32_t>(count);
}

Result<Grid> parse_grid(std::string_view text) {
  std::vector<std::string_view> counts = split(text, ',');
  if (counts.size() > 3) {
    return invalid("{} has more than three counts", quote(text));
  }
  counts.resize(3, "1");
  Grid grid;
  HALYARD_ASSIGN(grid.x, parse_count(counts[0]));
  HALYARD_ASSIGN(grid.y, parse_count(counts[1]));
  HALYARD_ASSIGN(grid.z, parse_count(counts[2]));
  return grid;
}

Result<std::array<uint32_t, 3>> parse_workgroup_size(std::string_view text) {
  HALYARD_ASSIGN(const Grid size, parse_grid(text));
  if (size.x == 0 || size.y == 0 || size.z == 0) {
    return invalid("{} has a count of zero", quote(text));
  }
  return std::array{size.x, size.y, size.z};
}

Result<uint32_t> parse_subgroup_size(std::string_view text) {
  HALYARD_ASSIGN(const uint32_t size, parse_count(text));
  if (!std::has_single_bit(size)) {
    return invalid("{} is not a power of two", quote(text));
  }
  return size;
}

Result<std::vector<formats::Tensor>> run_kernel(const DispatchOptions& options,
                                                const Device& device, const Kernel& kernel) {
  HALYARD_ASSIGN(const std::vector<Constant> constants, constants_for(kernel, options.constants));
  // One list, so that a result can continue the file of an input.
  std::vector<formats::ValueSpec> values = options.inputs;
  for (const ResultBinding& result : options.results) {
    values.push_back(result.start);
  }
  HALYARD_ASSIGN(const auto tensors, formats::read_values(device, values));
  const size_t input_count = tensors.size() - options.results.size();
  std::vector<Buffer> buffers;
  std::vector<formats::Tensor> results;
  for (const std::optional<formats::Tensor>& tensor : tensors) {
    if (buffers.size() < input_count) {
      tensor->buffer.set_name("input " + std::to_string(buffers.size()));
    } else {
      tensor->buffer.set_name("result " + std::to_string(results.size()));
      results.push_back(*tensor);
    }
    buffers.push_back(tensor->buffer);
  }
  HALYARD_ASSIGN(const std::vector<Range> bindings, place_bindings(buffers, options.results));
  const Timepoint done = Semaphore::create().at(1);
  done.semaphore.set_name("end of the dispatch");
  HALYARD_TRY(device.queue().dispatch({}, done, kernel, options.grid, bindings, constants));
  HALYARD_TRY(Fence(done).wait());
  return results;
}

Result<Executable> load_executable(const DispatchOptions& options, const Device& device) {
  Result<Executable> loaded = device.load_executable_file(options.executable, options.loading);
  if (!loaded.ok() && options.executable.extension() == ".vmfb") {
    return Status(loaded.status().code(),
                  fmt::format("{}; a compiled program runs with `halyard run --module={}`",
                              loaded.status().message(), options.executable.string()));
  }
  if (!loaded.ok() && options.device.empty() && options.executable.extension() == ".spv") {
    return Status(loaded.status().code(),
                  fmt::format("{}; the default device runs CPU kernels, so give --device=vulkan "
                              "for SPIR-V",
                              loaded.status().message()));
  }
  return loaded;
}

Outcome dispatch(const DispatchOptions& options) {
  const Result<Device> device = open_device(options.device, options.driver_path);
  if (!device.ok()) {
    const bool malformed = device.status().code() == Code::invalid_argument;
    return {malformed ? Exit::wrong_call : Exit::failure, device.status()};
  }
  HALYARD_ASSIGN(const Executable executable, load_executable(options, *device));
  HALYARD_ASSIGN(const Kernel kernel, executable.kernel(options.entry));
  return deliver_results(options.delivery, *device, options.results.size(),
                         [&](const auto&) { return run_kernel(options, *device, kernel); });
}

}  // namespace

Command dispatch_command() {
  const auto options = std::make_shared<DispatchOptions>();
  Launch& launch = options->loading.launches.front();
  constexpr Flag::Use repeated = Flag::Use::repeated;
  std::vector<Flag> flags{
      {"device", "URI", "driver[://index-or-uuid][?key=value&...] (default local-task)",
       store(options->device, as_text)},
      driver_path_flag(options->driver_path),
      {"executable", "FILE", "Required: in the device's format, such as SPIR-V or PTX",
       store(options->executable, as_path), Flag::Use::required},
      {"entry", "NAME", "The kernel, if the file has more than one",
       store(options->entry, as_text)},
      {"specialization", "ID=TYPE=X", "A specialisation constant, such as 0=i32=64",
       append(options->loading.specializations, parse_specialization), repeated},
      {"workgroups", "X[,Y[,Z]]", "The grid (default 1,1,1)", store(options->grid, parse_grid)},
      {"workgroup_size", "X[,Y[,Z]]", "For a format that carries none, such as PTX",
       store(launch.workgroup_size, parse_workgroup_size)},
      {"shared_memory", "BYTES", "Dynamic shared memory for each workgroup",
       store(launch.shared_memory, parse_count)},
      {"subgroup_size", "N", "The subgroup size that the kernel was written for",
       store(launch.subgroup_size, parse_subgroup_size)},
      {"constant", "TYPE=X", "The next constant, such as f32=2.5 or i64=7",
       append(options->constants, parse_constant), repeated},
      {"input", "VALUE", "The next input", append(options->inputs, parse_input_binding), repeated},
      {"result", "[N:]VALUE", "The next result, such as 2x3xf32 (zeros) or @x.npy",
       append(options->results, parse_result_binding), repeated},
  };
  add_result_flags(flags, options->delivery);
  add_debug_flags(flags, options->debugging);
  return {"dispatch", "Run one kernel on tensors", std::string(dispatch_notes), std::move(flags),
          [options] {
            return with_debugging(options->debugging, options->driver_path,
                                  [&] { return dispatch(*options); });
          }};
}

}  // namespace halyard::tools
