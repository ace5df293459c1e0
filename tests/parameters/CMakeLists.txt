set(for_cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
            --iree-llvmcpu-target-cpu=generic)
set(for_vulkan --iree-hal-target-device=vulkan --iree-vulkan-target=llvmpipe)
# With this, the compiler gathers the parameters into one buffer, rather than loading each.
set(gathering --iree-stream-resource-memory-model=discrete)
foreach(device IN ITEMS cpu vulkan)
  halyard_add_program(weights_${device} weights.mlir ${for_${device}})
  halyard_add_program(gathered_${device} weights.mlir ${for_${device}} ${gathering})
  halyard_add_program(slices_${device} slices.mlir ${for_${device}}
                      --iree-opt-const-expr-hoisting=false)
endforeach()
halyard_add_program(halves_cpu halves.mlir ${for_cpu})
halyard_add_program(lookup_cpu lookup.mlir ${for_cpu})
halyard_add_program(shards_cpu shards.mlir ${for_cpu} --iree-opt-const-expr-hoisting=false
                    --iree-opt-const-eval=false)

add_executable(halyard_parameter_tests parameters_test.cpp)
target_link_libraries(halyard_parameter_tests PRIVATE Halyard::runtime halyard_test_support
                      GTest::gtest_main)
target_compile_definitions(halyard_parameter_tests PRIVATE
                           HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}")
target_compile_options(halyard_parameter_tests PRIVATE -O0)
add_dependencies(halyard_parameter_tests halyard_driver_local-task halyard_program_slices_cpu)
gtest_discover_tests(halyard_parameter_tests TEST_PREFIX parameters. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS parameters TIMEOUT 120)

add_executable(halyard_dump_parameters dump.cpp)
target_link_libraries(halyard_dump_parameters PRIVATE Halyard::runtime)
target_compile_options(halyard_dump_parameters PRIVATE -O0)

halyard_add_pytest(parameters parameters no-tsan)
