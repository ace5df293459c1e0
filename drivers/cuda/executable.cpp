#include "executable.hpp"

#include <algorithm>

namespace halyard::cuda {
namespace {

constexpr size_t log_length = 8192;

// Empty if the parameters are pointers and then 32-bit constants.
std::string count_parameters(const Signature& signature, hy_entry& entry) {
  for (const uint32_t size : signature.parameter_sizes) {
    if (size == sizeof(CUdeviceptr) && entry.constant_count == 0) {
      ++entry.binding_count;
    } else if (size == sizeof(uint32_t)) {
      ++entry.constant_count;
    } else {
      return fmt::format(
          "its parameters must be pointers and then 32-bit values, but parameter {} of {} is {}",
          entry.binding_count + entry.constant_count + 1, signature.parameter_sizes.size(),
          size == sizeof(CUdeviceptr) ? "64 bits after a 32-bit value" : "neither");
    }
  }
  return {};
}

uint64_t attribute_of(CUfunction function, CUfunction_attribute attribute) {
  int value = 0;
  check(cu.FuncGetAttribute(&value, attribute, function), "describe a kernel");
  return value;
}

// Empty if the kernel is ready to launch.
std::string prepare_launch(const Context& context, const Kernel& kernel) {
  const auto& [x, y, z] = kernel.workgroup_size;
  if (x == 0) {
    return "its format carries no workgroup size, so give one with --workgroup_size or "
           "ExecutableOptions::launches";
  }
  const uint64_t threads = attribute_of(kernel.function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  const uint32_t depth = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
  if (z > depth || uint64_t{x} * y > threads || uint64_t{x} * y * z > threads) {
    return fmt::format("the workgroup size {},{},{} exceeds its limit of {} threads{}", x, y, z,
                       z > depth ? depth : threads, z > depth ? " along z" : "");
  }
  if (kernel.shared_memory == 0) {
    return {};
  }
  const uint64_t needed =
      attribute_of(kernel.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + kernel.shared_memory;
  const uint64_t limit = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  if (needed > limit) {
    return fmt::format("it needs {} bytes of shared memory, but the limit is {}", needed, limit);
  }
  check(cu.FuncSetAttribute(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            static_cast<int>(kernel.shared_memory)),
        "raise a kernel's shared memory");
  return {};
}

std::string remedy_for(CUresult result, const Context& context) {
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    return fmt::format("; compile with nvcc -arch=sm_{}", context.architecture());
  }
  return result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION
             ? "; update the driver, or compile with an older nvcc"
             : "";
}

Image read_source(const Context& context, const hy_executable_source& source) {
  if (source.specialization_count > 0) {
    throw Error(HY_UNSUPPORTED, "CUDA's formats have no specialisation constants");
  }
  return read_image({static_cast<const char*>(source.data), source.length}, context.architecture());
}

}  // namespace

Module::Module(const Context& context, const Image& image) {
  std::string log(log_length, '\0');
  std::array options = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log_length)};
  CUmodule module = nullptr;
  const CUresult result = cu.ModuleLoadDataEx(&module, image.bytes.c_str(), options.size(),
                                              options.data(), values.data());
  if (result != CUDA_SUCCESS) {
    log.resize(std::string_view(log.c_str()).find_last_not_of(" \n") + 1);
    throw error_for(
        result,
        fmt::format("load {} on an sm_{} GPU with a driver for CUDA {}", image.description,
                    context.architecture(), version_text(cu.version)),
        fmt::format("{}{}{}", remedy_for(result, context),
                    log.empty() ? "" : "; the compiler says:\n", log));
  }
  handle_ = {module, {&context}};
}

CUfunction Module::function(const char* name) const {
  CUfunction function = nullptr;
  CUresult result = cu.ModuleGetFunction(&function, handle_.get(), name);
  if (result == CUDA_SUCCESS && cu.FuncLoad) {
    result = cu.FuncLoad(function);
  }
  if (result != CUDA_SUCCESS) {
    throw error_for(result, fmt::format("load the kernel '{}'", name));
  }
  return function;
}

Executable::Executable(const Context& context, const hy_executable_source& source)
    : Executable(context, source, read_source(context, source)) {}

Executable::Executable(const Context& context, const hy_executable_source& source,
                       const Image& image)
    : module_(context, image) {
  if (image.signatures.empty()) {
    throw Error(HY_INVALID_ARGUMENT, "the file holds no kernel");
  }
  kernels_.reserve(image.signatures.size());  // the entries point into it
  for (const Signature& signature : image.signatures) {
    const hy_launch launch = hy_find_launch(&source, signature.name.c_str());
    Kernel& kernel = kernels_.emplace_back(Kernel{module_.function(signature.name.c_str()),
                                                  signature.workgroup_size[0] != 0
                                                      ? signature.workgroup_size
                                                      : std::to_array(launch.workgroup_size),
                                                  launch.shared_memory, signature.name});
    hy_entry entry = {.size = sizeof(entry), .name = kernel.name.c_str(), .handle = &kernel};
    std::ranges::copy(kernel.workgroup_size, entry.workgroup_size);
    kernel.problem = count_parameters(signature, entry);
    if (kernel.problem.empty()) {
      kernel.problem = prepare_launch(context, kernel);
    }
    entry.problem = kernel.problem.empty() ? nullptr : kernel.problem.c_str();
    if (entry.binding_count < signature.parameter_types.size()) {
      kernel.constant_types = signature.parameter_types.substr(entry.binding_count);
    }
    entry.constant_types = kernel.constant_types.c_str();
    entries_.push_back(entry);
  }
}

}  // namespace halyard::cuda
