set(samples ${PROJECT_SOURCE_DIR}/plugins/examples)
set(for_cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
            --iree-llvmcpu-target-cpu=generic)
halyard_add_program(uses_module ${samples}/sample_module/uses_module.mlir ${for_cpu})
halyard_add_program(uses_module_fences ${samples}/sample_module/uses_module.mlir ${for_cpu}
                    --iree-execution-model=async-external)
halyard_add_program(uses_module_vulkan ${samples}/sample_module/uses_module.mlir
                    --iree-hal-target-device=vulkan)
halyard_add_program(uses_imports ${samples}/sample_imports/uses_imports.mlir ${for_cpu})
halyard_add_program(uses_probe uses_probe.mlir --compile-mode=vm)
halyard_add_program(arithmetic_inline arithmetic.mlir ${for_cpu}
                    --iree-execution-model=inline-dynamic)
halyard_add_program(arithmetic_inline_vmvx arithmetic.mlir --iree-hal-target-device=local
                    --iree-hal-local-target-device-backends=vmvx
                    --iree-execution-model=inline-dynamic)

foreach(source IN ITEMS probe_module.cpp moody_plugin.c)
  cmake_path(GET source STEM name)
  add_library(halyard_${name} MODULE ${source})
  target_link_libraries(halyard_${name} PRIVATE halyard_extension_headers)
  target_compile_options(halyard_${name} PRIVATE -O0)
  set_target_properties(halyard_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()

add_executable(halyard_extending_tests extending_test.cpp)
target_link_libraries(halyard_extending_tests PRIVATE Halyard::runtime halyard_test_support
                      GTest::gtest_main)
target_compile_definitions(halyard_extending_tests PRIVATE HALYARD_BUILD="${PROJECT_BINARY_DIR}")
target_compile_options(halyard_extending_tests PRIVATE -O0)
add_dependencies(halyard_extending_tests halyard_driver_local-task halyard_driver_template
                 halyard_sample_module halyard_sample_imports halyard_probe_module
                 halyard_moody_plugin halyard_program_uses_module
                 halyard_program_uses_module_fences halyard_program_uses_imports
                 halyard_program_uses_probe)
gtest_discover_tests(halyard_extending_tests TEST_PREFIX extending. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS programs TIMEOUT 120)

halyard_add_pytest(extending programs)
