include(${PROJECT_SOURCE_DIR}/cmake/HalyardVulkan.cmake)
if(NOT TARGET halyard_vulkan_libraries)
  return()
endif()
pkg_check_modules(spirv_cross REQUIRED QUIET IMPORTED_TARGET spirv-cross-c-shared)

halyard_add_driver(vulkan
  adapter.cpp
  block.cpp
  builtins.cpp
  context.cpp
  description.cpp
  descriptors.cpp
  driver.cpp
  encoder.cpp
  error.cpp
  executable.cpp
  features.cpp
  host_pages.cpp
  instance.cpp
  interop.cpp
  pipeline_cache.cpp
  properties.cpp
  queue.cpp
  reflection.cpp
  shader_support.cpp
  spirv.cpp
  update_recorder.cpp)
target_compile_definitions(halyard_driver_vulkan PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(halyard_driver_vulkan PRIVATE
  halyard_vulkan_libraries PkgConfig::spirv_cross fmt::fmt ${CMAKE_DL_LIBS})
install(TARGETS halyard_driver_vulkan LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
