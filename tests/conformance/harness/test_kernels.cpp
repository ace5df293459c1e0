#include "conformance/harness/test_kernels.hpp"

#include <algorithm>

#include "conformance/harness/checks.hpp"
#include "conformance/harness/compiling.hpp"
#include "conformance/harness/configuration.hpp"
#include "conformance/harness/levels.hpp"
#include "halyard/operations.h"

namespace halyard::conformance {
namespace {

constexpr const char* host_format = "halyard-cpu";

// Skips the case if the kernel, which is absent, is one that a format may lack.
void skip_if_optional(const std::string& name) {
  if (name == "measure") {
    skip("needs the kernel `measure`, in a format that sees the length of a binding");
  }
  if (name == "fail") {
    skip("needs the kernel `fail`, in a format that can report a failure");
  }
}

ExecutableOptions options_for(const std::string& format) {
  return {.format = format, .launches = {Launch{{1, 1, 1}}}};
}

std::vector<KernelFile> vendor_files(const std::string& format, const std::string& name) {
  const std::filesystem::path& folder = configuration().vendor_kernels;
  return {{options_for(format), folder / (name + '.' + format), "", true},
          {options_for(format), folder / ("all." + format), name, true}};
}

std::vector<KernelFile> own_files(const std::string& format, const std::string& name) {
  const std::filesystem::path& folder = configuration().own_kernels;
  if (format == host_format) {
    return {{options_for(format), folder / "conformance_portable.so", name}};
  }
  if (format == "spirv") {
    return {{options_for(format), folder / ("conformance_" + name + ".spv"), ""}};
  }
  if (format == "cuda") {
    return {{options_for(format), folder / "conformance_portable.fatbin", name}};
  }
  return {};
}

// The second device of a pair may have another driver, which the vendor's files are not for.
bool takes_vendor_kernels(const Device& device) {
  const std::string& uri = configuration().device_uri;
  return !configuration().vendor_kernels.empty() &&
         device.info().driver == uri.substr(0, uri.find_first_of(":?"));
}

}  // namespace

Result<KernelFile> look_for_kernel(const Device& device, const std::string& name) {
  const bool from_vendor = takes_vendor_kernels(device);
  std::string formats;
  for (const std::string& format : device.info().formats) {
    if (format == HY_OPERATIONS_FORMAT) {
      continue;
    }
    for (const KernelFile& file : (from_vendor ? vendor_files : own_files)(format, name)) {
      if (std::filesystem::exists(file.path)) {
        return file;
      }
    }
    formats += (formats.empty() ? "" : " or ") + format;
  }
  if (!from_vendor && has_target(device) && name != "measure" && name != "fail") {
    HALYARD_ASSIGN(const CompiledKernels compiled, compiled_test_kernels(device));
    return KernelFile{options_for(compiled.format), compiled.path, name};
  }
  return Status(Code::not_found,
                from_vendor
                    ? "needs the file " + name + ".FORMAT or all.FORMAT in " +
                          configuration().vendor_kernels.string() + ", where FORMAT is " + formats
                    : "needs the test kernels as " + formats + ", given with --kernels");
}

KernelFile find_kernel(const Device& device, const std::string& name) {
  if (!is_programmable(device)) {
    throw std::logic_error("this case needs kernels, and so belongs to that level");
  }
  const Result<KernelFile> file = look_for_kernel(device, name);
  if (!file.ok()) {
    skip_if_optional(name);
    // A gap in a folder that was given is a failure.
    if (!takes_vendor_kernels(device)) {
      skip_required(file.status().message());
    }
  }
  return *file;
}

Kernel load_kernel(const Device& device, const std::string& name) {
  const KernelFile file = find_kernel(device, name);
  const Result<Kernel> kernel =
      device.load_executable_file(file.path, file.options)->kernel(file.entry);
  if (kernel.status().code() == Code::not_found) {
    skip_if_optional(name);
  }
  return *kernel;
}

bool has_test_kernels(const Device& device) {
  return is_programmable(device) && look_for_kernel(device, "affine").ok();
}

void need_host_kernels(const Device& device) {
  if (std::ranges::count(device.info().formats, host_format) == 0) {
    skip("needs kernels that run on the host");
  }
}

Kernel load_host_kernel(const Device& device, const std::string& name) {
  return *device
              .load_executable_file(configuration().own_kernels / "conformance_host_only.so",
                                    options_for(host_format))
              ->kernel(name);
}

}  // namespace halyard::conformance
