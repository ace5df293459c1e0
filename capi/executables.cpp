// Executables and their kernels.
#include "capi/handles.hpp"

using namespace halyard;
using namespace halyard::capi;

namespace {

ExecutableOptions executable_options_of(const halyard_executable_options* given) {
  const auto from = read_struct(given, "halyard_executable_options");
  check_flags(from.flags, HALYARD_EXECUTABLE_LOOSE_BINDINGS, "halyard_executable_options");
  ExecutableOptions options{
      .format = from.format ? from.format : "",
      .loose_bindings = (from.flags & HALYARD_EXECUTABLE_LOOSE_BINDINGS) != 0};
  for (const halyard_specialization& each :
       array_of(from.specializations, from.specialization_count, "the specializations")) {
    options.specializations.push_back({.id = each.id, .value = each.bits, .size = each.width});
  }
  for (const auto& each : read_structs(from.launches, from.launch_count, "halyard_launch")) {
    options.launches.push_back({.workgroup_size = std::to_array(each.workgroup_size),
                                .shared_memory = each.shared_memory,
                                .kernel = each.kernel ? each.kernel : "",
                                .subgroup_size = each.subgroup_size});
  }
  return options;
}

const std::vector<Kernel>& kernels_of(halyard_executable* executable) {
  const Executable& source = object_of(executable);
  return executable->kernels.get([&](Storage&) { return source.kernels(); });
}

halyard_kernel_info describe_kernel(const Kernel& kernel, Storage& storage) {
  const auto or_unknown = [](std::optional<uint32_t> count) {
    return count ? static_cast<int32_t>(*count) : -1;
  };
  const auto [x, y, z] = kernel.workgroup_size();
  return {.workgroup_size = {x, y, z},
          .name = storage.text(kernel.name()),
          .constant_types = storage.text(kernel.constant_types()),
          .binding_numbers = kernel.binding_numbers().data(),
          .binding_number_count = count_of(kernel.binding_numbers()),
          .binding_count = or_unknown(kernel.binding_count()),
          .constant_count = or_unknown(kernel.constant_count()),
          .subgroup_size = kernel.subgroup_size()};
}

}  // namespace

HALYARD_API halyard_error* halyard_executable_open(halyard_device* device, const char* path,
                                                   const halyard_executable_options* options,
                                                   halyard_executable** executable) {
  return give(__func__, executable, [&] {
    return object_of(device).load_executable_file(text_of(path, "the path"),
                                                  executable_options_of(options));
  });
}

HALYARD_API halyard_error* halyard_executable_from_bytes(halyard_device* device, const void* bytes,
                                                         uint64_t length,
                                                         const halyard_executable_options* options,
                                                         halyard_executable** executable) {
  return give(__func__, executable, [&] {
    return object_of(device).load_executable(bytes_of(bytes, length),
                                             executable_options_of(options));
  });
}

HALYARD_API halyard_error* halyard_executable_get_kernel_count(halyard_executable* executable,
                                                               uint32_t* count) {
  return answer(__func__, count, [&] { return kernels_of(executable).size(); });
}

HALYARD_API halyard_error* halyard_executable_get_kernel(halyard_executable* executable,
                                                         uint32_t index, halyard_kernel** kernel) {
  return give(__func__, kernel, [&] { return item_of(kernels_of(executable), index, "kernel"); });
}

HALYARD_API halyard_error* halyard_executable_find_kernel(halyard_executable* executable,
                                                          const char* name,
                                                          halyard_kernel** kernel) {
  return give(__func__, kernel,
              [&] { return object_of(executable).kernel(text_of(name, "the name")); });
}

HALYARD_API halyard_error* halyard_executable_set_name(halyard_executable* executable,
                                                       const char* name) {
  return set_name(__func__, executable, name);
}

HALYARD_API void halyard_executable_release(halyard_executable* executable) { delete executable; }

HALYARD_API halyard_error* halyard_kernel_get_info(halyard_kernel* kernel,
                                                   halyard_kernel_info* info) {
  return guard(__func__, [&] {
    const Kernel& source = object_of(kernel);
    const auto describe = [&](Storage& storage) { return describe_kernel(source, storage); };
    write_struct(info, kernel->info.get(describe), "halyard_kernel_info");
  });
}

HALYARD_API void halyard_kernel_release(halyard_kernel* kernel) { delete kernel; }
