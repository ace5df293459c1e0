// Multiplies two matrices from .npy files on every device, checks the product, and prints the
// speed.
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <halyard/halyard.hpp>

#include "matrix.hpp"
#include "support/descriptor.hpp"
#include "support/text.hpp"

namespace halyard::demo {
namespace {

namespace fs = std::filesystem;
using Seconds = std::chrono::duration<double>;

constexpr uint32_t default_size = 512;
constexpr uint32_t tile = 64;  // each kernel computes this square of the product in a workgroup
constexpr Seconds time_to_measure{0.3};

struct Problem {
  Matrix a;
  Matrix b;
};

Result<Problem> load_problem(const fs::path& a_path, const fs::path& b_path) {
  HALYARD_ASSIGN(Matrix a, load_matrix(a_path));
  HALYARD_ASSIGN(Matrix b, load_matrix(b_path));
  if (a.columns != b.rows) {
    return invalid("{} has {} columns, but {} has {} rows", a_path.string(), a.columns,
                   b_path.string(), b.rows);
  }
  if (uint64_t{a.rows} * b.columns > INT32_MAX) {
    return invalid("the product is {} x {}, and the limit is 2^31 values", a.rows, b.columns);
  }
  return Problem{std::move(a), std::move(b)};
}

Result<Problem> generate_problem() {
  std::string folder = fs::temp_directory_path() / "halyard-demo-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    return detail::system_error().with_context("creating " + folder);
  }
  Result<Problem> problem = [&]() -> Result<Problem> {
    HALYARD_TRY(save_random_matrix(folder + "/a.npy", default_size, default_size, 1));
    HALYARD_TRY(save_random_matrix(folder + "/b.npy", default_size, default_size, 2));
    return load_problem(folder + "/a.npy", folder + "/b.npy");
  }();
  fs::remove_all(folder);
  return problem;
}

// Empty if this build has no kernel that the device can run.
fs::path kernel_for(const DeviceInfo& device) {
  const fs::path folder = fs::canonical("/proc/self/exe").parent_path().parent_path() / "kernels";
  for (const auto& [format, file] :
       {std::pair{"halyard-cpu", "matmul.so"}, std::pair{"spirv", "matmul.spv"},
        std::pair{"cuda", "matmul.fatbin"}}) {
    fs::path path = folder / file;
    if (!device.formats.empty() && device.formats.front() == format && fs::exists(path)) {
      return path;
    }
  }
  return {};
}

// The other formats carry their workgroup size.
ExecutableOptions options_for(const DeviceInfo& device) {
  if (device.formats.front() == "cuda") {
    return {.launches = {{.workgroup_size = {16, 16, 1}}}};
  }
  return {};
}

std::string describe_speed(const DeviceInfo& device, const Problem& problem, Seconds time) {
  // A stand-in for a GPU's driver has no speed that means anything.
  if (device.name.find("test double") != std::string::npos) {
    return "not timed";
  }
  const double operations = 2.0 * problem.a.rows * problem.b.columns * problem.a.columns;
  return fmt::format("{:9.2f} ms {:8.1f} GFLOP/s", time.count() * 1e3,
                     operations / time.count() / 1e9);
}

// Returns the time of the fastest run, from submission to the end of the wait.
Result<Seconds> multiply(const DeviceInfo& info, const Problem& problem,
                         const ReferenceProduct& reference) {
  const auto& [a, b] = problem;
  std::vector<float> product(size_t{a.rows} * b.columns);
  HALYARD_ASSIGN(const Device device, open_device(info.uri));
  HALYARD_ASSIGN(const Executable executable,
                 device.load_executable_file(kernel_for(info), options_for(info)));
  HALYARD_ASSIGN(const Kernel kernel, executable.kernel());
  HALYARD_ASSIGN(const Buffer a_buffer, device.upload(std::as_bytes(std::span(a.values))));
  HALYARD_ASSIGN(const Buffer b_buffer, device.upload(std::as_bytes(std::span(b.values))));
  // Zeros, so that a product left in reused memory by another device cannot pass the check.
  HALYARD_ASSIGN(const Buffer c_buffer, device.upload(std::as_bytes(std::span(product))));

  const Grid grid{(b.columns + tile - 1) / tile, (a.rows + tile - 1) / tile};
  const Semaphore runs = Semaphore::create();
  Seconds fastest = Seconds::max();
  Seconds total{0};
  // There are at least two runs, because the first may include compiling the kernel.
  for (uint64_t run = 1; run <= 2 || total < time_to_measure; ++run) {
    const auto start = std::chrono::steady_clock::now();
    HALYARD_TRY(device.queue().dispatch({}, runs.at(run), kernel, grid,
                                        {a_buffer, b_buffer, c_buffer},
                                        {a.rows, b.columns, a.columns}));
    HALYARD_TRY(runs.wait(run));
    const Seconds elapsed = std::chrono::steady_clock::now() - start;
    fastest = std::min(fastest, elapsed);
    total += elapsed;
  }
  HALYARD_TRY(c_buffer.read(std::as_writable_bytes(std::span(product))));
  HALYARD_TRY(reference.check(product));
  return fastest;
}

Status run_everywhere(const Problem& problem) {
  const auto& [a, b] = problem;
  const ReferenceProduct reference(a, b);
  fmt::print("Multiplying {} x {} by {} x {} in f32, and checking {} of the {} rows.\n", a.rows,
             a.columns, b.rows, b.columns, reference.row_count(), a.rows);
  size_t tried = 0;
  size_t failed = 0;
  for (const DriverInfo& driver : list_drivers()) {
    if (!driver.status.ok()) {
      fmt::print("{:<16} skipped: {}\n", driver.name, driver.status.message());
    }
    for (const DeviceInfo& device : driver.devices) {
      std::fflush(stdout);
      if (kernel_for(device).empty()) {
        fmt::print("{:<16} skipped: the demo was built with no kernel for it\n", device.uri);
        continue;
      }
      ++tried;
      if (const Result<Seconds> time = multiply(device, problem, reference); time.ok()) {
        fmt::print("{:<16} correct {:>29}   {}\n", device.uri,
                   describe_speed(device, problem, *time), device.name);
      } else {
        ++failed;
        fmt::print("{:<16} FAILED: {}\n", device.uri, time.status().message());
      }
    }
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return {Code::io_error, "standard output cannot be written"};
  }
  if (tried == 0) {
    return {Code::not_found, "no device can run the kernels"};
  }
  return failed == 0 ? Status() : Status(Code::aborted, counted(failed, "device") + " failed");
}

}  // namespace
}  // namespace halyard::demo

int main(int argc, char** argv) try {
  using namespace halyard::demo;
  if (argc != 1 && argc != 3) {
    std::fputs("usage: halyard_demo [A.npy B.npy]\n", stderr);
    return 2;
  }
  run_everywhere(*(argc == 3 ? load_problem(argv[1], argv[2]) : generate_problem())).check();
} catch (const std::exception& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "halyard_demo: %s\n", error.what());
  return 1;
}
