find_package(Vulkan REQUIRED)
find_program(HALYARD_SPIRV_AS spirv-as)
if(NOT HALYARD_GLSLANG OR NOT HALYARD_SPIRV_AS)
  halyard_skip("testing the vulkan driver" "glslangValidator and spirv-as")
  return()
endif()

add_subdirectory(shaders)

# In a folder of its own, so that only the tests that link it can find it.
add_library(vulkan_loader_double SHARED fake_features.cpp loader_double.cpp)
set_target_properties(vulkan_loader_double PROPERTIES OUTPUT_NAME vulkan SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/double)
target_compile_definitions(vulkan_loader_double PUBLIC VK_NO_PROTOTYPES
                           PRIVATE HALYARD_VULKAN_LOADER="${Vulkan_LIBRARY}")
target_link_libraries(vulkan_loader_double PUBLIC Vulkan::Headers PRIVATE ${CMAKE_DL_LIBS})
# It walks pNext chains through VkBaseOutStructure.
target_compile_options(vulkan_loader_double PRIVATE -fno-strict-aliasing)

add_executable(vulkan_tests address_test.cpp copy_engine_test.cpp discovery_test.cpp fixture.cpp
               hazard_test.cpp host_pages_test.cpp interop_test.cpp memory_test.cpp
               pipeline_cache_test.cpp properties_test.cpp recording_test.cpp shader_test.cpp
               submission_test.cpp)
include(shader_tests.cmake)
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

# The device's side of the driver, on the other implementations.
halyard_add_vulkan_test(vulkan.device COMMAND vulkan_tests
                        --gtest_filter=Addresses.*:CopyEngine.*:DeviceProperties.*
                        IMPLEMENTATIONS current-lavapipe swiftshader)

if(HALYARD_IREE_COMPILE AND NOT HALYARD_SANITIZE)
  halyard_add_program(vulkan_sum_rdna3 sum.mlir --iree-hal-target-device=vulkan
                      --iree-vulkan-target=rdna3)
  add_executable(vulkan_radv_test fixture.cpp radv_test.cpp)
  target_link_libraries(vulkan_radv_test PRIVATE halyard_test_support halyard_runtime
                        vulkan_loader_double GTest::gtest_main)
  target_compile_options(vulkan_radv_test PRIVATE -O0)
  target_link_options(vulkan_radv_test PRIVATE LINKER:--disable-new-dtags)
  target_compile_definitions(vulkan_radv_test PRIVATE HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}")
  add_dependencies(vulkan_radv_test halyard_driver_vulkan halyard_program_vulkan_sum_rdna3
                   vulkan_test_shaders)
  # Without its cache of shaders, RADV compiles each pipeline afresh and writes no file.
  halyard_add_vulkan_test(vulkan.wave_size COMMAND vulkan_radv_test IMPLEMENTATIONS radv
                          ENVIRONMENT RADV_FORCE_FAMILY=gfx1100 MESA_SHADER_CACHE_DISABLE=true)
endif()
