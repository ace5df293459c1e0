set(cpu_backend --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic)
set(for_cpu --iree-hal-target-device=local ${cpu_backend})
halyard_add_program(tour tour.mlir ${for_cpu})
halyard_add_program(tour_fences tour.mlir ${for_cpu} --iree-execution-model=async-external)
# For its default target, which has no f16, the compiler gives wrong f16 results on any runtime.
halyard_add_program(tour_vulkan tour.mlir --iree-hal-target-device=vulkan
                    --iree-vulkan-target=llvmpipe)
halyard_add_program(direct direct.mlir ${for_cpu} --iree-input-demote-f64-to-f32=false)
halyard_add_program(library library.mlir ${for_cpu})
halyard_add_program(two_formats library.mlir ${for_cpu} --iree-hal-local-target-device-backends=vmvx)
halyard_add_program(importer importer.mlir ${for_cpu})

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

add_executable(halyard_program_tests program_test.cpp several_devices_test.cpp)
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
gtest_discover_tests(halyard_program_tests TEST_PREFIX programs. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS programs TIMEOUT 120)

halyard_add_pytest(programs programs no-tsan)
