include(${PROJECT_SOURCE_DIR}/cmake/HalyardVulkan.cmake)
if(NOT TARGET halyard_vulkan_libraries)
  return()
endif()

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
  scratch_memory.cpp
  shader_support.cpp
  spirv/binary.cpp
  spirv/capabilities.cpp
  spirv/cleanup.cpp
  spirv/device_module.cpp
  spirv/index.cpp
  spirv/instruction_features.cpp
  spirv/layout.cpp
  spirv/matrices.cpp
  spirv/reflection.cpp
  spirv/specialization.cpp
  spirv/tools.cpp
  subgroups.cpp
  target.cpp)
target_include_directories(halyard_driver_vulkan PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(halyard_driver_vulkan PRIVATE VK_NO_PROTOTYPES)
target_link_libraries(halyard_driver_vulkan PRIVATE
  halyard_vulkan_libraries fmt::fmt ${CMAKE_DL_LIBS})
install(TARGETS halyard_driver_vulkan LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
