#include "program.hpp"

#include <string_view>

namespace opencl {
namespace {

using Size = std::array<size_t, 3>;

std::string_view source_text(const hy_executable_source& source) {
  std::string_view text(static_cast<const char*>(source.data), source.length);
  if (constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
      text.starts_with(byte_order_mark)) {
    text.remove_prefix(byte_order_mark.size());
  }
  // OpenCL takes a length of 0 to mean "up to a NUL", and a compiler may stop at one silently.
  if (text.empty()) {
    throw Error(HY_INVALID_ARGUMENT, "the OpenCL C source is empty");
  }
  if (text.find('\0') != std::string_view::npos) {
    throw Error(HY_INVALID_ARGUMENT,
                "the OpenCL C source has a NUL byte, so it is binary or UTF-16: save it as UTF-8");
  }
  return text;
}

// This function and the next return why the kernel cannot run, or an empty string if it can.
std::string read_parameters(Kernel& kernel, cl_device_id device, uint32_t shared_memory) {
  cl_kernel handle = kernel.handle.get();
  const auto declared =
      value_of<cl_ulong>(clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_LOCAL_MEM_SIZE);
  const auto limit = value_of<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE);
  if (declared + shared_memory > limit) {
    return "it needs " + std::to_string(declared + shared_memory) +
           " bytes of local memory, and the device has " + std::to_string(limit);
  }
  bool has_local = false;
  const auto count = value_of<cl_uint>(clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS);
  for (cl_uint i = 0; i < count; ++i) {
    const std::string type = text_of(clGetKernelArgInfo, handle, i, CL_KERNEL_ARG_TYPE_NAME);
    const auto space = value_of<cl_kernel_arg_address_qualifier>(clGetKernelArgInfo, handle, i,
                                                                 CL_KERNEL_ARG_ADDRESS_QUALIFIER);
    if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
      if (has_local || shared_memory == 0) {
        return has_local ? "it has more than one local pointer: divide one inside the kernel"
                         : "its local pointer has no size: give shared memory when loading it";
      }
      has_local = true;
      check(clSetKernelArg(handle, i, shared_memory, nullptr), "set the size of local memory");
    } else if (type.ends_with('*')) {
      const auto qualifiers = value_of<cl_kernel_arg_type_qualifier>(clGetKernelArgInfo, handle, i,
                                                                     CL_KERNEL_ARG_TYPE_QUALIFIER);
      const cl_ulong longest =
          space == CL_KERNEL_ARG_ADDRESS_CONSTANT
              ? value_of<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)
              : CL_ULONG_MAX;
      kernel.bindings.push_back({i, (qualifiers & CL_KERNEL_ARG_TYPE_CONST) == 0, longest});
    } else if (type == "uint" || type == "int" || type == "float") {
      kernel.constants.push_back(i);
      kernel.constant_types += type == "float" ? 'f' : 'i';
    } else {
      return "its parameter '" + text_of(clGetKernelArgInfo, handle, i, CL_KERNEL_ARG_NAME) +
             "' has the type " + type + ": declare it as a pointer, uint, int or float";
    }
  }
  return {};
}

std::string read_workgroup_size(Kernel& kernel, cl_device_id device, const hy_launch& launch) {
  cl_kernel handle = kernel.handle.get();
  Size& size = kernel.workgroup_size;
  size =
      value_of<Size>(clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  if (size == Size{}) {
    size = {launch.workgroup_size[0], launch.workgroup_size[1], launch.workgroup_size[2]};
  }
  if (size == Size{}) {
    return "it has no workgroup size: add reqd_work_group_size, or give one when loading it";
  }
  const auto limits = list_of<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] > limits[axis]) {
      return "its workgroup size is " + std::to_string(size[axis]) + " in " + "xyz"[axis] +
             ", and the limit is " + std::to_string(limits[axis]);
    }
  }
  const auto limit =
      value_of<size_t>(clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_WORK_GROUP_SIZE);
  if (const size_t items = size[0] * size[1] * size[2]; items > limit) {
    return "its workgroup has " + std::to_string(items) + " items, and the limit is " +
           std::to_string(limit);
  }
  return {};
}

hy_entry describe(Kernel& kernel, cl_device_id device, const hy_executable_source& source) {
  kernel.name = text_of(clGetKernelInfo, kernel.handle.get(), CL_KERNEL_FUNCTION_NAME);
  const hy_launch launch = hy_find_launch(&source, kernel.name.c_str());
  kernel.problem = read_workgroup_size(kernel, device, launch);
  if (kernel.problem.empty()) {
    kernel.problem = read_parameters(kernel, device, launch.shared_memory);
  }
  const bool runs = kernel.problem.empty();
  const auto word = [](size_t value) { return static_cast<uint32_t>(value); };
  const Size& size = kernel.workgroup_size;
  return {.size = sizeof(hy_entry),
          .binding_count = runs ? word(kernel.bindings.size()) : HY_ANY_COUNT,
          .constant_count = runs ? word(kernel.constants.size()) : HY_ANY_COUNT,
          .workgroup_size = {word(size[0]), word(size[1]), word(size[2])},
          .name = kernel.name.c_str(),
          .handle = &kernel,
          .problem = runs ? nullptr : kernel.problem.c_str(),
          .constant_types = kernel.constant_types.c_str()};
}

}  // namespace

Program::Program(cl_context context, cl_device_id device, const hy_executable_source& source) {
  if (source.specialization_count != 0) {
    throw Error(HY_UNSUPPORTED, "OpenCL C has no specialisation constants: use #define");
  }
  const std::string_view text = source_text(source);
  const char* data = text.data();
  const size_t length = text.size();
  handle_.reset(create("take the source", clCreateProgramWithSource, context, 1U, &data, &length));

  const cl_int built =
      clBuildProgram(handle_.get(), 1, &device, "-cl-kernel-arg-info", nullptr, nullptr);
  if (built == CL_BUILD_PROGRAM_FAILURE) {
    std::string log = text_of(clGetProgramBuildInfo, handle_.get(), device, CL_PROGRAM_BUILD_LOG);
    log.erase(log.find_last_not_of('\n') + 1);
    throw Error(HY_INVALID_ARGUMENT, "the OpenCL C source does not build:\n" + log);
  }
  check(built, "build the source");

  const auto count = value_of<size_t>(clGetProgramInfo, handle_.get(), CL_PROGRAM_NUM_KERNELS);
  if (count == 0) {
    throw Error(HY_INVALID_ARGUMENT, "the OpenCL C source has no kernel");
  }
  std::vector<cl_kernel> handles(count);
  kernels_.resize(count);
  check(
      clCreateKernelsInProgram(handle_.get(), static_cast<cl_uint>(count), handles.data(), nullptr),
      "create the kernels");
  for (size_t i = 0; i < count; ++i) {
    kernels_[i].handle.reset(handles[i]);
  }
  for (Kernel& kernel : kernels_) {
    entries_.push_back(describe(kernel, device, source));
  }
}

}  // namespace opencl
