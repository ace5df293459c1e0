set(harness ../conformance/harness)
add_executable(halyard_soak command.cpp footprint.cpp main.cpp plan.cpp round.cpp soak.cpp
               station.cpp ${harness}/checks.cpp ${harness}/contents.cpp)
target_link_libraries(halyard_soak PRIVATE halyard_test_support fmt::fmt Threads::Threads)
# The loops over bytes are in contents.cpp.
target_compile_options(halyard_soak PRIVATE -O0)
set_source_files_properties(${harness}/contents.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_compile_definitions(
  halyard_soak PRIVATE HALYARD_TEMPLATE_DRIVER="$<TARGET_FILE:halyard_driver_template>"
                       HALYARD_SIMULATED_DIR="$<TARGET_FILE_DIR:halyard_driver_simulated>"
                       HALYARD_SANITIZE="${HALYARD_SANITIZE}")
add_dependencies(halyard_soak halyard_layer_faults halyard_driver_local-task
                 halyard_driver_simulated halyard_driver_template conformance_portable_cpu)
if(TARGET halyard_driver_vulkan)
  target_compile_definitions(halyard_soak PRIVATE HALYARD_SOAK_VULKAN)
  add_dependencies(halyard_soak halyard_driver_vulkan conformance_affine_spirv)
endif()
if(TARGET cuda_double)
  target_compile_definitions(halyard_soak PRIVATE HALYARD_SOAK_CUDA)
  add_dependencies(halyard_soak halyard_driver_cuda cuda_double conformance_portable_cuda)
endif()

add_test(NAME soak COMMAND halyard_soak 3)
set_tests_properties(soak PROPERTIES LABELS soak TIMEOUT 600
                     ENVIRONMENT LD_LIBRARY_PATH=${HALYARD_CUDA_DOUBLE_DIR})

# halyard_add_failing_soak(NAME OPTION MESSAGE [ARGUMENT...]): with that option, the simulated
# device is wrong, and the soak must say so.
function(halyard_add_failing_soak name option message)
  add_test(NAME soak.${name} COMMAND halyard_soak 0 --seed=1 --device=simulated?${option} ${ARGN})
  set_tests_properties(soak.${name} PROPERTIES LABELS "soak;plain" TIMEOUT 300
                       PASS_REGULAR_EXPRESSION "${message}")
endfunction()
halyard_add_failing_soak(wrong_byte bug=rounds_fills_up "a wrong byte in")
halyard_add_failing_soak(hang hang=50 "work is stuck or still running" --patience=2)
halyard_add_failing_soak(leak bug=leaks_a_descriptor "descriptors: [^:]* which is more than")

# Under a sanitizer the soak does not judge memory.
if(NOT HALYARD_SANITIZE)
  add_executable(halyard_footprint_test footprint.cpp footprint_test.cpp)
  target_link_libraries(halyard_footprint_test PRIVATE halyard_test_support fmt::fmt
                        GTest::gtest_main)
  target_compile_options(halyard_footprint_test PRIVATE -O0)
  target_compile_definitions(halyard_footprint_test PRIVATE HALYARD_SANITIZE="")
  add_test(NAME soak.footprints COMMAND halyard_footprint_test --gtest_brief=1)
  set_tests_properties(soak.footprints PROPERTIES LABELS soak)
endif()

# The GPU kit's soak of the copy engine passes a right driver, and catches one that reorders.
function(halyard_add_copy_soak name uri message)
  add_test(NAME soak.copy_engine.${name} COMMAND halyard_copy_soak ${uri} 400)
  set_tests_properties(soak.copy_engine.${name} PROPERTIES LABELS soak TIMEOUT 300
                       ENVIRONMENT HALYARD_DRIVER_PATH=$<TARGET_FILE_DIR:halyard_driver_simulated>
                       PASS_REGULAR_EXPRESSION "^${message}\n$")
endfunction()
if(TARGET halyard_copy_soak)
  halyard_add_copy_soak(right simulated-timeline?queues=2 "0 of 400 rounds were wrong on queue 1")
  halyard_add_copy_soak(reordered "simulated-timeline?queues=2&bug=ignores_barriers"
                        "[1-9][0-9]* of 400 rounds were wrong on queue 1")
endif()
