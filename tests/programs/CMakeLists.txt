set(cpu_backend --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic)
set(for_cpu --iree-hal-target-device=local ${cpu_backend})
halyard_add_program(tour tour.mlir ${for_cpu})
halyard_add_program(tour_fences tour.mlir ${for_cpu} --iree-execution-model=async-external)
# The default target has no f16, so Halyard would refuse those functions.
halyard_add_program(tour_vulkan tour.mlir --iree-hal-target-device=vulkan
                    --iree-vulkan-target=llvmpipe)
# SwiftShader has only 32-bit types, like the default target.
halyard_add_program(tour_vulkan_32_bits tour.mlir --iree-hal-target-device=vulkan)
halyard_add_program(direct direct.mlir ${for_cpu} --iree-input-demote-f64-to-f32=false)
halyard_add_program(library library.mlir ${for_cpu})
halyard_add_program(two_formats library.mlir ${for_cpu} --iree-hal-local-target-device-backends=vmvx)
halyard_add_program(importer importer.mlir ${for_cpu})

set(vmvx_backend --iree-hal-target-device=local --iree-hal-local-target-device-backends=vmvx)
halyard_add_program(inputs inputs.mlir ${for_cpu})
halyard_add_program(inputs_fences inputs.mlir ${for_cpu} --iree-execution-model=async-external
                    --iree-hal-indirect-command-buffers=false)
halyard_add_program(inputs_inline inputs.mlir ${for_cpu} --iree-execution-model=inline-dynamic)
halyard_add_program(inputs_inline_static inputs.mlir --iree-hal-target-device=local
                    --iree-hal-local-target-device-backends=vmvx-inline
                    --iree-execution-model=inline-static)
halyard_add_program(inputs_vmvx inputs.mlir ${vmvx_backend})
halyard_add_program(inputs_vulkan inputs.mlir --iree-hal-target-device=vulkan)
halyard_add_program(indirect indirect.mlir ${for_cpu})
halyard_add_program(indirect_vmvx_fences indirect.mlir ${vmvx_backend}
                    --iree-execution-model=async-external)
halyard_add_program(torch torch.mlir ${for_cpu})
halyard_add_program(torch_cuda torch.mlir --iree-hal-target-device=cuda)
halyard_add_program(torch_vmvx torch.mlir ${vmvx_backend})
halyard_add_program(state state.mlir ${for_cpu})
halyard_add_program(state_fences state.mlir ${for_cpu} --iree-execution-model=async-external)

# Without constant evaluation, their initialisers derive their weights.
foreach(name IN ITEMS serving session)
  set(flags ${name}.mlir --iree-opt-const-eval=false)
  halyard_add_program(${name} ${flags} ${for_cpu})
  halyard_add_program(${name}_fences ${flags} ${for_cpu} --iree-execution-model=async-external)
  halyard_add_program(${name}_vulkan ${flags} --iree-hal-target-device=vulkan)
endforeach()
halyard_add_program(held held.mlir ${for_cpu})
halyard_add_program(wide_fills wide_fills.mlir --compile-mode=vm)

file(READ branching.mlir.in branching)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS branching.mlir.in)
set(levels "")
foreach(level RANGE 14)
  math(EXPR next "${level} + 1")
  string(CONFIGURE "${branching}" text)
  string(APPEND levels "${text}")
endforeach()
configure_file(tangled.mlir.in tangled.mlir)
halyard_add_program(tangled ${CMAKE_CURRENT_BINARY_DIR}/tangled.mlir ${vmvx_backend}
                    --iree-execution-model=async-external)

set(topology "")
configure_file(two_devices.mlir.in two_alike.mlir)
set(topology "stream.topology = #hal.device.topology<links = [
  (@a -> @b = {transparent_access = true}), (@b -> @a = {transparent_access = true})]>")
configure_file(two_devices.mlir.in two_unlike.mlir)
set(for_two_cpus --iree-hal-target-device=a=local[0] --iree-hal-target-device=b=local[1]
                 ${cpu_backend})
halyard_add_program(two_cpus ${CMAKE_CURRENT_BINARY_DIR}/two_alike.mlir ${for_two_cpus})
# It takes fences, and names its buffers in its commands rather than in binding tables.
halyard_add_program(two_cpus_direct ${CMAKE_CURRENT_BINARY_DIR}/two_alike.mlir ${for_two_cpus}
                    --iree-execution-model=async-external --iree-hal-indirect-command-buffers=false)
foreach(second IN ITEMS vulkan cuda)
  halyard_add_program(cpu_and_${second} ${CMAKE_CURRENT_BINARY_DIR}/two_unlike.mlir ${cpu_backend}
                      --iree-hal-target-device=a=local --iree-hal-target-device=b=${second})
endforeach()
halyard_add_program(overlap overlap.mlir ${for_two_cpus} --iree-hal-target-device=c=local[2])

foreach(version IN ITEMS 6 8)
  configure_file(release.mlir.in hal_${version}.mlir)
  halyard_add_program(hal_${version} ${CMAKE_CURRENT_BINARY_DIR}/hal_${version}.mlir
                      --compile-mode=vm)
endforeach()

add_subdirectory(modules)

add_executable(halyard_program_tests chain_test.cpp concurrency_test.cpp inputs_test.cpp
               program_test.cpp several_devices_test.cpp signature_test.cpp state_test.cpp x86_writes_test.cpp)
# The shared library hides these.
target_sources(halyard_program_tests PRIVATE
               ${PROJECT_SOURCE_DIR}/runtime/executables/x86_instruction.cpp
               ${PROJECT_SOURCE_DIR}/runtime/executables/x86_writes.cpp)
target_include_directories(halyard_program_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
target_link_libraries(halyard_program_tests PRIVATE Halyard::runtime halyard_test_support
                      GTest::gtest_main)
target_compile_definitions(halyard_program_tests PRIVATE
                           HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}")
# Optimising test code would only lengthen the build.
target_compile_options(halyard_program_tests PRIVATE -O0)
add_dependencies(halyard_program_tests halyard_driver_local-task halyard_program_tour
                 halyard_program_tour_fences halyard_program_direct halyard_program_two_cpus
                 halyard_program_two_cpus_direct halyard_program_overlap
                 halyard_program_models_dynamic halyard_program_ping halyard_program_pong_optional)
foreach(name IN ITEMS inputs inputs_fences inputs_inline inputs_inline_static inputs_vmvx torch
                      torch_vmvx state state_fences indirect indirect_vmvx_fences tangled serving
                      serving_fences session session_fences held torch_cuda)
  add_dependencies(halyard_program_tests halyard_program_${name})
endforeach()
gtest_discover_tests(halyard_program_tests TEST_PREFIX programs. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS programs TIMEOUT 120)

# It links the runtime's objects, and so cannot share a process with the shared library.
add_executable(halyard_hal_function_tests hal_functions_test.cpp)
target_link_libraries(halyard_hal_function_tests PRIVATE halyard_programs halyard_hal_inline
                      GTest::gtest_main)
target_compile_options(halyard_hal_function_tests PRIVATE -O0)
add_dependencies(halyard_hal_function_tests halyard_driver_local-task)
add_test(NAME programs.hal_functions COMMAND halyard_hal_function_tests)
set_tests_properties(programs.hal_functions PROPERTIES LABELS programs TIMEOUT 120)

# It replaces operator new and pthread_create, and runs each trial in a new process.
add_executable(halyard_program_shortage_tests shortage_test.cpp ../core/shortage/shortage.cpp)
target_link_libraries(halyard_program_shortage_tests PRIVATE Halyard::runtime halyard_test_support
                      GTest::gtest_main ${CMAKE_DL_LIBS})
set_target_properties(halyard_program_shortage_tests PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(halyard_program_shortage_tests PRIVATE
                           HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}")
target_compile_options(halyard_program_shortage_tests PRIVATE -O0)
add_dependencies(halyard_program_shortage_tests halyard_driver_local-task halyard_program_inputs
                 halyard_program_inputs_fences halyard_program_state_fences)
add_test(NAME programs.shortage COMMAND halyard_program_shortage_tests)
set_tests_properties(programs.shortage PROPERTIES LABELS programs TIMEOUT 300)

halyard_add_pytest(programs programs no-tsan)
halyard_repeat_pytest_on_vulkan(programs.tour test_agreement.py vulkan)
