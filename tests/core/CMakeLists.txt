# Optimising test code would only lengthen the build.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_library(forwarding_driver MODULE plugins/forwarding_driver.c)
target_link_libraries(forwarding_driver PRIVATE Halyard::headers)
set_target_properties(forwarding_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                      ${CMAKE_CURRENT_BINARY_DIR})

halyard_add_cpu_kernels(rendezvous plugins/rendezvous_kernel.cpp)
halyard_add_cpu_kernels(store_one plugins/store_kernel.c)
halyard_add_cpu_kernels(store_two plugins/store_kernel.c)
target_compile_definitions(store_one_cpu PRIVATE STORED_VALUE=1)
target_compile_definitions(store_two_cpu PRIVATE STORED_VALUE=2)
target_link_options(store_one_cpu PRIVATE LINKER:-z,nodelete)

# Through the public API, over a driver that the tests control.
add_executable(halyard_core_tests contract_test.cpp driver_io_test.cpp emulation_test.cpp
               hang_test.cpp host_kernel_test.cpp layer_events_test.cpp
               layer_test.cpp loader_test.cpp memory_test.cpp mock_driver.cpp process_test.cpp
               scheduler_test.cpp)
target_sources(halyard_core_tests PRIVATE protection_test.cpp run_ahead_test.cpp)
target_link_libraries(halyard_core_tests PRIVATE halyard_test_support GTest::gtest_main)
target_compile_definitions(halyard_core_tests PRIVATE
                           HALYARD_FORWARDING_DRIVER="$<TARGET_FILE:forwarding_driver>")
set_target_properties(halyard_core_tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(halyard_core_tests forwarding_driver halyard_driver_local-task rendezvous_cpu
                 store_one_cpu store_two_cpu)

# Private parts, linked in directly.
add_executable(halyard_unit_tests unit/thread_spares_test.cpp unit/topology_test.cpp
               unit/value_tree_test.cpp)
target_link_libraries(halyard_unit_tests PRIVATE halyard_objects GTest::gtest_main)
target_include_directories(halyard_unit_tests PRIVATE ..)
target_compile_definitions(halyard_unit_tests PRIVATE HALYARD_KERNEL_DIR="${HALYARD_KERNEL_DIR}")

add_test(NAME core COMMAND halyard_core_tests)
add_test(NAME core.unit COMMAND halyard_unit_tests)
set_tests_properties(core core.unit PROPERTIES LABELS core TIMEOUT 300)
