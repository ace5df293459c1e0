add_executable(halyard_kernels_on_host_test kernels_on_host_test.cpp)
target_include_directories(halyard_kernels_on_host_test PRIVATE
                           ${PROJECT_SOURCE_DIR}/examples/kernels)
target_link_libraries(halyard_kernels_on_host_test PRIVATE GTest::gtest_main Threads::Threads)
target_compile_options(halyard_kernels_on_host_test PRIVATE -O0 -Wno-unknown-pragmas)
add_test(NAME gpu.kernels_on_host COMMAND halyard_kernels_on_host_test --gtest_brief=1)
set_tests_properties(gpu.kernels_on_host PROPERTIES LABELS gpu TIMEOUT 300)

if(HALYARD_BUILD_BENCHMARKS)
  halyard_add_pytest(gpu gpu benchmarks plain)
endif()
