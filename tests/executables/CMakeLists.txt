# add_kernels(NAME SOURCE FLAG...): one executable, as it would be inside a program.
add_custom_target(executable_test_kernels)
function(add_kernels name source)
  halyard_add_program(executable_${name} ${source} --compile-mode=hal-executable ${ARGN})
  add_dependencies(executable_test_kernels halyard_program_executable_${name})
endfunction()

set(cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
        --iree-llvmcpu-target-cpu=generic)
add_kernels(embedded kernels.mlir ${cpu})
add_kernels(system kernels.mlir ${cpu} --iree-llvmcpu-link-embedded=false)
add_kernels(hosted hosted.mlir ${cpu})

foreach(version 5 6)
  add_library(executable_library_${version} MODULE library.cpp)
  target_link_libraries(executable_library_${version} PRIVATE Halyard::headers)
  target_compile_definitions(executable_library_${version} PRIVATE LIBRARY_VERSION=${version})
  set_target_properties(executable_library_${version} PROPERTIES
                        PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${HALYARD_PROGRAM_DIR})
  add_dependencies(executable_test_kernels executable_library_${version})
endforeach()

add_executable(executable_tests executables_test.cpp flat_table_test.cpp)
target_link_libraries(executable_tests PRIVATE halyard_test_support halyard_executables
                      GTest::gtest_main)
# Optimising the assertions takes far longer than running them.
target_compile_options(executable_tests PRIVATE -O0)
target_compile_definitions(
  executable_tests PRIVATE HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}"
  HALYARD_SAMPLE_IMPORTS="$<TARGET_FILE:halyard_sample_imports>"
  HALYARD_TEMPLATE_DRIVER="$<TARGET_FILE:halyard_driver_template>"
  HALYARD_GUIDE_DIR="$<TARGET_FILE_DIR:halyard_driver_guide-format>")
add_dependencies(executable_tests executable_test_kernels halyard_driver_local-task
                 halyard_driver_template halyard_driver_guide-format halyard_sample_imports)

if(TARGET halyard_driver_vulkan)
  add_kernels(vulkan kernels.mlir --iree-hal-target-device=vulkan)
  set(llvmpipe --iree-hal-target-device=vulkan --iree-vulkan-target=llvmpipe)
  add_kernels(llvmpipe kernels.mlir ${llvmpipe})
  foreach(name 4 8 unsized)
    string(REPLACE unsized 8 size ${name})
    set(recorded "subgroup_size = ${size}")
    if(name STREQUAL unsized)
      set(recorded "")
    endif()
    configure_file(subgroups.mlir.in subgroups_${name}.mlir @ONLY)
    add_kernels(subgroups_${name} ${CMAKE_CURRENT_BINARY_DIR}/subgroups_${name}.mlir ${llvmpipe})
  endforeach()
  add_kernels(addresses addresses.mlir ${llvmpipe} --iree-vulkan-dispatch-abi=bda)
  target_compile_definitions(executable_tests PRIVATE HALYARD_HAS_VULKAN)
  add_dependencies(executable_tests halyard_driver_vulkan)
endif()
if(TARGET cuda_double)
  add_kernels(cuda kernels.mlir --iree-hal-target-device=cuda)
  target_compile_definitions(executable_tests PRIVATE HALYARD_HAS_CUDA)
  add_dependencies(executable_tests halyard_driver_cuda cuda_double)
endif()

gtest_discover_tests(executable_tests TEST_PREFIX executables. NO_PRETTY_VALUES
                     DISCOVERY_MODE PRE_TEST PROPERTIES LABELS programs TIMEOUT 120
                     ENVIRONMENT LD_LIBRARY_PATH=${HALYARD_CUDA_DOUBLE_DIR})
