pkg_check_modules(cuda_double_codecs REQUIRED QUIET IMPORTED_TARGET libzstd liblz4)

# With this folder in LD_LIBRARY_PATH, any program uses the double.
set(HALYARD_CUDA_DOUBLE_DIR ${PROJECT_BINARY_DIR}/cuda-double CACHE INTERNAL "")
add_subdirectory(double)

halyard_add_cuda_kernels(cuda_driver_test kernels/driver_test.cu)

# Fatbins as nvcc packs them. From CUDA 12.8 on, one has LZ4 and the other Zstandard.
set(stem ${HALYARD_KERNEL_DIR}/cuda_driver_test)
add_custom_command(
  OUTPUT ${stem}.packed.fatbin ${stem}.packed_ptx.fatbin
  COMMAND ${HALYARD_NVCC} -fatbin -arch=sm_80 -Xfatbin=-compress-all
          $<$<VERSION_GREATER_EQUAL:${CUDAToolkit_VERSION},12.8>:--compress-mode=speed> ${stem}.ptx
          -o ${stem}.packed.fatbin
  COMMAND ${HALYARD_NVCC} -fatbin -arch=compute_80 ${stem}.ptx -o ${stem}.packed_ptx.fatbin
  DEPENDS cuda_driver_test_cuda ${stem}.ptx
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(cuda_packed_kernels DEPENDS ${stem}.packed.fatbin)

add_executable(cuda_tests builtins_test.cpp context_test.cpp double_behaviour_test.cpp
               double_rules_test.cpp executable_test.cpp fault_test.cpp fixture.cpp multiply_test.cpp
               queue_test.cpp raw.cpp sharing_test.cpp)
if(NOT HALYARD_SANITIZE)
  target_sources(cuda_tests PRIVATE steady_state_test.cpp)
endif()
target_link_libraries(cuda_tests PRIVATE halyard_operation_cases halyard_test_support cuda_double
                                         GTest::gtest_main)
# Optimising the assertions takes far longer than running them.
target_compile_options(cuda_tests PRIVATE -O0)
set(builtins ${PROJECT_SOURCE_DIR}/drivers/cuda/builtins.ptx)
target_compile_definitions(cuda_tests PRIVATE HALYARD_CUDA_BUILTINS="${builtins}")
# A run path yields to LD_LIBRARY_PATH, where a real driver may be; the older kind does not.
target_link_options(cuda_tests PRIVATE LINKER:--disable-new-dtags)
add_dependencies(cuda_tests halyard_driver_cuda conformance_portable_cuda cuda_packed_kernels)
gtest_discover_tests(cuda_tests TEST_PREFIX cuda. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS cuda TIMEOUT 120
                                ENVIRONMENT LD_LIBRARY_PATH=${HALYARD_CUDA_DOUBLE_DIR})

add_executable(cuda_unavailable_test unavailable_test.cpp)
target_link_libraries(cuda_unavailable_test PRIVATE halyard_test_support GTest::gtest_main)
target_compile_options(cuda_unavailable_test PRIVATE -O0)
target_compile_definitions(cuda_unavailable_test PRIVATE
                           HALYARD_CUDA_DOUBLE_DIR="${HALYARD_CUDA_DOUBLE_DIR}")
add_dependencies(cuda_unavailable_test halyard_driver_cuda halyard_driver_local-task cuda_double
                 cuda_double_old cuda_double_stub)
file(WRITE ${HALYARD_CUDA_DOUBLE_DIR}/broken/libcuda.so.1 "")
add_test(NAME cuda.Unavailable COMMAND cuda_unavailable_test)
set_tests_properties(cuda.Unavailable PROPERTIES LABELS cuda TIMEOUT 120)

add_test(NAME cuda.EveryKernelAssembles
         COMMAND ${CMAKE_COMMAND} -D PTXAS=${HALYARD_PTXAS} -D KERNELS=${HALYARD_KERNEL_DIR}
                 -D BUILTINS=${builtins} -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake)
set_tests_properties(cuda.EveryKernelAssembles PROPERTIES LABELS "cuda;plain" TIMEOUT 300)

# A driver for CUDA 12.0 refuses what a later nvcc makes, so it gets the PTX under an older version.
set(old_kernels ${CMAKE_CURRENT_BINARY_DIR}/kernels_for_12.0)
file(MAKE_DIRECTORY ${old_kernels})
add_custom_command(
  OUTPUT ${old_kernels}/all.cuda
  COMMAND sed "s/^.version .*/.version 8.0/" ${HALYARD_KERNEL_DIR}/conformance_portable.ptx >
          ${old_kernels}/all.cuda
  DEPENDS conformance_portable_cuda ${HALYARD_KERNEL_DIR}/conformance_portable.ptx
  VERBATIM)
add_custom_target(cuda_old_kernels ALL DEPENDS ${old_kernels}/all.cuda)

set(over_the_double LD_LIBRARY_PATH=${HALYARD_CUDA_DOUBLE_DIR})
halyard_add_conformance_test(cuda_double cuda LABELS cuda ENVIRONMENT ${over_the_double})
halyard_add_conformance_test(
  cuda_double.driver_12_0 "cuda://1?spin_us=0" ARGUMENTS --kernels=${old_kernels} LABELS cuda plain
  ENVIRONMENT LD_LIBRARY_PATH=${HALYARD_CUDA_DOUBLE_DIR}/no-cublas:${HALYARD_CUDA_DOUBLE_DIR}
              CUDA_DOUBLE_VERSION=12000 CUDA_DOUBLE_DEVICES=2 CUDA_DOUBLE_SEED=2
              CUDA_DOUBLE_ARCHITECTURE=90)
