add_library(halyard_executables STATIC
  containers.cpp
  cpu_features.cpp
  cpu_imports.cpp
  cpu_library.cpp
  cpu_plugin.cpp
  executables.cpp
  spirv_module.cpp
  vmvx_library.cpp
  vulkan_features.cpp)
target_include_directories(halyard_executables PUBLIC ${PROJECT_SOURCE_DIR}/runtime PRIVATE ../include)
pkg_check_modules(flatbuffers REQUIRED QUIET IMPORTED_TARGET flatbuffers)
target_include_directories(halyard_executables SYSTEM PRIVATE ${flatbuffers_INCLUDE_DIRS})
<<<<<<< HEAD
target_link_libraries(halyard_executables PUBLIC Halyard::halyard PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
target_link_libraries(halyard_executables PRIVATE halyard_tensor halyard_vmvx)
=======
target_link_libraries(halyard_executables PUBLIC Halyard::halyard PRIVATE fmt::fmt halyard_loading)

if(TARGET halyard_driver_vulkan)
  find_package(Vulkan REQUIRED QUIET)
  target_compile_definitions(halyard_executables PRIVATE HALYARD_HAS_VULKAN VK_NO_PROTOTYPES)
  target_link_libraries(halyard_executables PRIVATE Vulkan::Headers)
endif()
>>>>>>> e714caa (wip)
