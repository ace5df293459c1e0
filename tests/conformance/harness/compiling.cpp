#include "conformance/harness/compiling.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "halyard/description.hpp"
#include "halyard/inspect.hpp"
#include "support/error.hpp"

namespace halyard::conformance {
namespace {

constexpr const char* portable_kernels =
#include "portable_kernels.inc"
    ;

Status write_text(const std::filesystem::path& file, std::string_view text) {
  std::ofstream stream(file, std::ios::binary);
  stream << text << std::flush;
  return stream ? Status() : Status(Code::io_error, "cannot write " + file.string());
}

Result<CompiledKernels> compile_kernels(const Device& device) {
  HALYARD_ASSIGN(const CompiledModel model,
                 compile_model_for(source_of("test_kernels", portable_kernels),
                                   describe_device(device), {.check = false, .portable = true}));
  const Module module = model.module();
  HALYARD_ASSIGN(const std::vector<ExecutableSummary> summaries, list_executables(module));
  const ExecutableSummary& made = summaries.at(0);
  if (std::ranges::count(device.info().formats, made.format) == 0) {
    return Status(
        Code::unsupported,
        fmt::format("the target gives the format {}, which the device does not list", made.format));
  }
  // The descriptor stays open, so the file lasts as long as the process.
  const std::string path =
      fmt::format("/proc/self/fd/{}", ::memfd_create("test kernels", MFD_CLOEXEC));
  const std::span<const std::byte> bytes = made.contents.at(0);
  HALYARD_TRY(write_text(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
  return CompiledKernels{made.format, path};
}

}  // namespace

ModelSource source_of(const std::string& name, const std::string& mlir) {
  return {name + ".mlir", mlir,
          [mlir](const std::filesystem::path& file) { return write_text(file, mlir); }};
}

Result<CompiledKernels> compiled_test_kernels(const Device& device) {
  static const Result<CompiledKernels> compiled = compile_kernels(device);
  HALYARD_TRY(compiled.status().with_context(
      "needs the test kernels, given with --kernels or built for the device's target"));
  return compiled;
}

}  // namespace halyard::conformance
