find_package(Vulkan REQUIRED)
find_program(HALYARD_SPIRV_AS spirv-as)
if(NOT HALYARD_GLSLANG OR NOT HALYARD_SPIRV_AS)
  halyard_skip("testing the vulkan driver" "glslangValidator and spirv-as")
  return()
endif()

add_custom_command(
  OUTPUT ${HALYARD_KERNEL_DIR}/vulkan_two_entries.spv
  COMMAND ${CMAKE_COMMAND} -E make_directory ${HALYARD_KERNEL_DIR}
  COMMAND ${HALYARD_SPIRV_AS} --target-env vulkan1.1
          ${CMAKE_CURRENT_SOURCE_DIR}/shaders/two_entries.spvasm
          -o ${HALYARD_KERNEL_DIR}/vulkan_two_entries.spv
  DEPENDS shaders/two_entries.spvasm
  VERBATIM)
add_custom_target(vulkan_test_shaders DEPENDS ${HALYARD_KERNEL_DIR}/vulkan_two_entries.spv)

function(add_test_shader name source)
  halyard_add_spirv_kernel(vulkan_${name} shaders/${source} ${ARGN})
  add_dependencies(vulkan_test_shaders vulkan_${name}_spirv)
endfunction()

foreach(name add length sparse specialized)
  add_test_shader(${name} ${name}.comp)
endforeach()
foreach(name image second_set buffer_array addresses many_constants many_bindings large_uniform)
  add_test_shader(${name} refused.comp -DREFUSE_${name})
endforeach()
add_test_shader(sized_types sized_types.comp --target-env vulkan1.2)
add_test_shader(no_compute no_compute.vert)

# In a folder of its own, so that only the tests that link it can find it.
add_library(vulkan_loader_double SHARED fake_features.cpp loader_double.cpp)
set_target_properties(vulkan_loader_double PROPERTIES OUTPUT_NAME vulkan SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/double)
target_compile_definitions(vulkan_loader_double PUBLIC VK_NO_PROTOTYPES
                           PRIVATE HALYARD_VULKAN_LOADER="${Vulkan_LIBRARY}")
target_link_libraries(vulkan_loader_double PUBLIC Vulkan::Headers PRIVATE ${CMAKE_DL_LIBS})
# It walks pNext chains through VkBaseOutStructure.
target_compile_options(vulkan_loader_double PRIVATE -fno-strict-aliasing)

add_executable(vulkan_tests discovery_test.cpp fixture.cpp hazard_test.cpp interop_test.cpp
               memory_test.cpp pipeline_cache_test.cpp recording_test.cpp shader_test.cpp
               submission_test.cpp)
target_link_libraries(vulkan_tests PRIVATE halyard_test_support vulkan_loader_double
                      GTest::gtest_main)
# Optimising the assertions takes far longer than running them.
target_compile_options(vulkan_tests PRIVATE -O0)
# A run path yields to LD_LIBRARY_PATH, where a real loader may be; the older kind does not.
target_link_options(vulkan_tests PRIVATE LINKER:--disable-new-dtags)
target_compile_definitions(vulkan_tests PRIVATE HALYARD_INTEROP_PEER="$<TARGET_FILE:interop_peer>")
add_dependencies(vulkan_tests halyard_driver_vulkan interop_peer vulkan_test_shaders)

# Without this setting, synchronisation validation overlooks what kernels read and write.
set(properties TIMEOUT 120 ENVIRONMENT VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1)
gtest_discover_tests(vulkan_tests TEST_PREFIX vulkan. TEST_FILTER -Planted/* NO_PRETTY_VALUES
                     DISCOVERY_MODE PRE_TEST PROPERTIES LABELS vulkan ${properties})
gtest_discover_tests(vulkan_tests TEST_PREFIX vulkan. TEST_FILTER Planted/* NO_PRETTY_VALUES
                     DISCOVERY_MODE PRE_TEST PROPERTIES LABELS sync-validation ${properties})

add_executable(vulkan_no_loader_test no_loader_test.cpp)
target_link_libraries(vulkan_no_loader_test PRIVATE halyard_test_support GTest::gtest_main)
add_dependencies(vulkan_no_loader_test halyard_driver_vulkan)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/broken/libvulkan.so.1 "")
add_test(NAME vulkan.Discovery.SaysThatThereIsNoLoader COMMAND vulkan_no_loader_test)
set_tests_properties(vulkan.Discovery.SaysThatThereIsNoLoader PROPERTIES LABELS vulkan TIMEOUT 120
                     ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/broken)
