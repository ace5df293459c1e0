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

# With the symbols that a plain `c++ -shared` exports, in both kinds of hash table.
halyard_add_cpu_kernels(table_ten plugins/table_kernel.cpp)
halyard_add_cpu_kernels(table_twenty plugins/table_kernel.cpp)
add_library(table_with_neighbour MODULE plugins/table_kernel.cpp)
add_library(table_neighbour SHARED plugins/neighbour.c)
target_compile_definitions(table_ten_cpu PRIVATE TABLE_VALUE=10)
target_compile_definitions(table_twenty_cpu PRIVATE TABLE_VALUE=20)
target_compile_definitions(table_with_neighbour PRIVATE TABLE_VALUE=30 WITH_NEIGHBOUR)
target_link_options(table_ten_cpu PRIVATE LINKER:--hash-style=gnu)
target_link_options(table_twenty_cpu PRIVATE LINKER:--hash-style=sysv)
target_link_libraries(table_with_neighbour PRIVATE Halyard::headers table_neighbour)
set_target_properties(table_ten_cpu table_twenty_cpu table_with_neighbour table_neighbour
                      PROPERTIES C_VISIBILITY_PRESET default CXX_VISIBILITY_PRESET default
                                 VISIBILITY_INLINES_HIDDEN OFF)
set_target_properties(table_with_neighbour table_neighbour
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                                 BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/beside)

# Through the public API, over a driver that the tests control.
add_executable(halyard_core_tests contract_test.cpp driver_io_test.cpp emulation_test.cpp
               hang_test.cpp host_kernel_test.cpp layer_events_test.cpp
               layer_test.cpp loader_test.cpp memory_test.cpp mock_driver.cpp process_test.cpp
               scheduler_test.cpp)
target_sources(halyard_core_tests PRIVATE blocking_driver_test.cpp device_queries_test.cpp
               board_test.cpp kernel_arguments_test.cpp protection_test.cpp run_ahead_test.cpp)
target_link_libraries(halyard_core_tests PRIVATE halyard_test_support GTest::gtest_main)
target_compile_definitions(halyard_core_tests PRIVATE
                           HALYARD_FORWARDING_DRIVER="$<TARGET_FILE:forwarding_driver>")
set_target_properties(halyard_core_tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(halyard_core_tests forwarding_driver halyard_driver_local-task rendezvous_cpu
                 store_one_cpu store_two_cpu table_ten_cpu table_twenty_cpu)

# Private parts, linked in directly.
add_executable(halyard_unit_tests unit/allocator_test.cpp unit/invariants_test.cpp
               unit/shared_object_test.cpp unit/thread_spares_test.cpp unit/topology_test.cpp
               unit/value_tree_test.cpp)
target_link_libraries(halyard_unit_tests PRIVATE halyard_objects GTest::gtest_main)
target_include_directories(halyard_unit_tests PRIVATE ..)
target_compile_definitions(halyard_unit_tests PRIVATE HALYARD_KERNEL_DIR="${HALYARD_KERNEL_DIR}"
                           HALYARD_CPU_DRIVER="$<TARGET_FILE:halyard_driver_local-task>"
                           HALYARD_TABLE_WITH_NEIGHBOUR="$<TARGET_FILE:table_with_neighbour>"
                           HALYARD_TABLE_NEIGHBOUR="$<TARGET_FILE:table_neighbour>")
add_dependencies(halyard_unit_tests store_one_cpu store_two_cpu table_ten_cpu table_twenty_cpu
                 table_with_neighbour halyard_driver_local-task)

# It replaces operator new and pthread_create, and runs each trial in a new process.
add_executable(halyard_shortage_tests mock_driver.cpp shortage/descriptors_test.cpp
               shortage/host_memory_test.cpp shortage/shortage.cpp shortage/sweep.cpp
               shortage/threads_test.cpp)
target_link_libraries(halyard_shortage_tests PRIVATE halyard_test_support GTest::gtest_main
                                                     ${CMAKE_DL_LIBS})
set_target_properties(halyard_shortage_tests PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(halyard_shortage_tests PRIVATE
                           HALYARD_FORWARDING_DRIVER="$<TARGET_FILE:forwarding_driver>")
add_dependencies(halyard_shortage_tests forwarding_driver halyard_driver_local-task store_two_cpu)
if(HALYARD_IREE_COMPILE)
  halyard_add_program(shortage_twice shortage/twice.mlir --iree-hal-target-device=local
                      --iree-hal-local-target-device-backends=llvm-cpu
                      --iree-llvmcpu-target-cpu=generic)
  target_sources(halyard_shortage_tests PRIVATE shortage/programs_test.cpp)
  target_link_libraries(halyard_shortage_tests PRIVATE Halyard::runtime)
  target_compile_definitions(halyard_shortage_tests PRIVATE
                             HALYARD_TWICE_PROGRAM="${HALYARD_PROGRAM_DIR}/shortage_twice.vmfb")
  add_dependencies(halyard_shortage_tests halyard_program_shortage_twice)
endif()

add_test(NAME core COMMAND halyard_core_tests)
add_test(NAME core.unit COMMAND halyard_unit_tests)
add_test(NAME core.shortage COMMAND halyard_shortage_tests)
set_tests_properties(core core.unit core.shortage PROPERTIES LABELS core TIMEOUT 300)

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME core.includes COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider
                                    --noconftest ${CMAKE_CURRENT_SOURCE_DIR}/includes)
set_tests_properties(core.includes PROPERTIES LABELS "core;plain" TIMEOUT 300)
