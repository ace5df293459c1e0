add_library(halyard_executables STATIC
  binding_writes.cpp
  containers.cpp
  cpu_features.cpp
  cpu_imports.cpp
  cpu_library.cpp
  cpu_plugin.cpp
  dispatch_conditions.cpp
  executables.cpp
  kernel_guard.cpp
  kernel_names.cpp
  program_targets.cpp
  spirv_integers.cpp
  spirv_loader.cpp
  spirv_module.cpp
  spirv_narrow_types.cpp
  spirv_overruns.cpp
  spirv_packed_integers.cpp
  spirv_repairs.cpp
  spirv_signs.cpp
  spirv_writes.cpp
  target_flags.cpp
  vmvx_library.cpp
  vulkan_features.cpp
  x86_instruction.cpp
  x86_writes.cpp)
target_include_directories(halyard_executables PUBLIC ${PROJECT_SOURCE_DIR}/runtime PRIVATE ../include)
pkg_check_modules(flatbuffers REQUIRED QUIET IMPORTED_TARGET flatbuffers)
target_include_directories(halyard_executables SYSTEM PRIVATE ${flatbuffers_INCLUDE_DIRS})
target_link_libraries(halyard_executables PUBLIC Halyard::halyard
                      PRIVATE halyard_tensor halyard_vmvx)
