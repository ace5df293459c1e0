find_package(rapidcheck REQUIRED)

add_executable(halyard_runtime_tests
  chunks_test.cpp
  compare_test.cpp
  element_test.cpp
  npy_test.cpp
  print_test.cpp
  reader_test.cpp
  round_trip_test.cpp
  value_syntax_test.cpp
  writer_test.cpp)
target_link_libraries(halyard_runtime_tests PRIVATE halyard_tensor halyard_test_support rapidcheck
                      GTest::gtest_main)
# Optimising test code would only lengthen the build.
target_compile_options(halyard_runtime_tests PRIVATE -O0)
target_compile_definitions(halyard_runtime_tests PRIVATE
                           HALYARD_SIMULATED_DIR="$<TARGET_FILE_DIR:halyard_driver_simulated>")
add_dependencies(halyard_runtime_tests halyard_driver_local-task halyard_driver_simulated)
gtest_discover_tests(halyard_runtime_tests TEST_PREFIX runtime. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS no-tsan TIMEOUT 120 ENVIRONMENT RC_PARAMS=seed=1)

if(HALYARD_IREE_COMPILE)
  add_executable(halyard_inspect_tests inspect_test.cpp)
  target_link_libraries(halyard_inspect_tests PRIVATE Halyard::runtime halyard_test_support
                        GTest::gtest_main)
  target_compile_options(halyard_inspect_tests PRIVATE -O0)
  target_compile_definitions(halyard_inspect_tests PRIVATE
                             HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}"
                             HALYARD_SAMPLE_MODULE="$<TARGET_FILE:halyard_sample_module>")
  add_dependencies(halyard_inspect_tests halyard_sample_module halyard_program_importer
                   halyard_program_pong_optional halyard_program_cpu_and_vulkan)
  add_test(NAME runtime.inspect COMMAND halyard_inspect_tests)
  set_tests_properties(runtime.inspect PROPERTIES LABELS "programs;no-tsan" TIMEOUT 120)
endif()
