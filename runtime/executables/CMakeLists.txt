add_library(halyard_executables STATIC
  binding_writes.cpp
  containers.cpp
  cpu_features.cpp
  cpu_imports.cpp
  cpu_library.cpp
  cpu_plugin.cpp
  executables.cpp
  kernel_guard.cpp
  spirv_module.cpp
  vmvx_library.cpp
  vulkan_features.cpp
  x86_instruction.cpp
  x86_writes.cpp)
target_include_directories(halyard_executables PUBLIC ${PROJECT_SOURCE_DIR}/runtime PRIVATE ../include)
pkg_check_modules(flatbuffers REQUIRED QUIET IMPORTED_TARGET flatbuffers)
target_include_directories(halyard_executables SYSTEM PRIVATE ${flatbuffers_INCLUDE_DIRS})
target_link_libraries(halyard_executables PUBLIC Halyard::halyard
                      PRIVATE halyard_tensor halyard_vmvx)
