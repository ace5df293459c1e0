halyard_add_driver(simulated simulated/driver.cpp simulated/encode.cpp simulated/engines.cpp
                   simulated/execute.cpp simulated/memory.cpp)
target_link_libraries(halyard_driver_simulated PRIVATE Threads::Threads)
# It stays out of the folder that the loader searches. The second name has the optional vtables.
set(folder ${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(halyard_driver_simulated PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
file(CREATE_LINK libhalyard_driver_simulated.so
     ${folder}/libhalyard_driver_simulated-timeline.so SYMBOLIC)

halyard_add_driver(matrix-chip matrix_chip/driver.c matrix_chip/multiply.c)
set_target_properties(halyard_driver_matrix-chip PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})
# Whole models run on it, in any kind of build.
set_source_files_properties(matrix_chip/multiply.c PROPERTIES COMPILE_OPTIONS -O3)

halyard_add_driver(described described_driver.c)
set_target_properties(halyard_driver_described PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})

halyard_add_cpu_kernels(hold hold_kernel.c)
add_executable(halyard_hardware_tests hardware_test.cpp matrix_chip_test.cpp)
target_link_libraries(halyard_hardware_tests PRIVATE halyard_operation_cases halyard_test_support
                                                     GTest::gtest_main)
target_compile_options(halyard_hardware_tests PRIVATE -O0)
target_compile_definitions(halyard_hardware_tests PRIVATE HALYARD_SIMULATED_DIR="${folder}")
add_dependencies(halyard_hardware_tests halyard_driver_simulated hold_cpu
                 halyard_driver_described halyard_driver_local-task halyard_driver_matrix-chip)
add_test(NAME drivers.hardware COMMAND halyard_hardware_tests)
set_tests_properties(drivers.hardware PROPERTIES LABELS drivers TIMEOUT 300)

add_dependencies(halyard_conformance halyard_driver_simulated halyard_driver_matrix-chip)
halyard_add_conformance_test(matrix-chip "matrix-chip?panels=16" LABELS drivers
                             ARGUMENTS --driver_path=${folder} --filter=-*/without_*)
halyard_add_conformance_test(library library LABELS drivers
                             ARGUMENTS --driver_path=$<TARGET_FILE:halyard_driver_library>)
# tests/vendor runs the whole suite on it. This much is for the sanitizers.
if(TARGET halyard_driver_riscv)
  halyard_add_conformance_test(riscv riscv LABELS drivers
    ARGUMENTS --driver_path=$<TARGET_FILE:halyard_driver_riscv>
              --filter=Faults.*:Executables.*:Threads.*:TransferFloods.*-*/without_*
    ENVIRONMENT HALYARD_CACHE_DIR=${PROJECT_BINARY_DIR}/model-cache)
endif()
function(add_awkward_hardware name uri)
  halyard_add_conformance_test(simulated.${name} "${uri}" LABELS drivers ${ARGN}
                               ARGUMENTS --driver_path=${folder})
endfunction()

# The last has every awkward trait, so the sanitizers gain nothing from the others.
set(dma "dma=1&indirect=0")
set(extensions "non_coherent=1&host_import=1&prepared=1&timestamps=1&abort=1")
add_awkward_hardware(ring "simulated?ring=4&one_client=1" plain)
add_awkward_hardware(dma "simulated?${dma}&one_client=2" plain)
add_awkward_hardware(uncached "simulated?uncached=1&host_import=1" plain)
add_awkward_hardware(out_of_order "simulated?out_of_order=1&max_commands=16" plain)
add_awkward_hardware(timeline
                     "simulated-timeline?ring=4&out_of_order=1&queues=3&workers=2&abort=1" plain)
add_awkward_hardware(everything
                     "simulated-timeline?ring=4&${dma}&out_of_order=1&queues=3&max_commands=50&${extensions}")

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_test(NAME drivers.wrong COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider
                                    ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(drivers.wrong PROPERTIES LABELS "drivers;plain" TIMEOUT 600
                     ENVIRONMENT HALYARD_TEST_BUILD=${PROJECT_BINARY_DIR})
