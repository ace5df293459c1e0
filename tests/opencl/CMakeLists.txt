# Most of these tests' time goes to PoCL's compiler, which is not built with a sanitizer.
if(HALYARD_SANITIZE)
  return()
endif()
find_file(HALYARD_POCL_ICD pocl.icd PATHS /etc/OpenCL/vendors)
if(NOT HALYARD_POCL_ICD)
  halyard_skip("testing the opencl driver" "PoCL (pocl-opencl-icd)")
  return()
endif()

set(source ${PROJECT_SOURCE_DIR}/plugins/examples/opencl)
set(driver $<TARGET_FILE:halyard_driver_opencl>)
set(environment OCL_ICD_VENDORS=${HALYARD_POCL_ICD}
                POCL_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/pocl-cache)

halyard_add_conformance_test(opencl opencl LABELS plain ENVIRONMENT ${environment}
                             ARGUMENTS --driver_path=${driver} --kernels=${source}/kernels)

add_executable(opencl_tests driver_test.cpp)
target_link_libraries(opencl_tests PRIVATE halyard_test_support GTest::gtest_main OpenCL::OpenCL
                                           ${CMAKE_DL_LIBS})
target_compile_definitions(opencl_tests PRIVATE OPENCL_DRIVER="${driver}")
target_compile_options(opencl_tests PRIVATE -O0)
set_target_properties(opencl_tests PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(opencl_tests halyard_driver_opencl)
add_test(NAME opencl.driver COMMAND opencl_tests)

add_test(NAME opencl.no_platform COMMAND halyard_command devices --driver_path=${driver})
set_tests_properties(opencl.no_platform PROPERTIES LABELS plain
                     ENVIRONMENT OCL_ICD_VENDORS=${CMAKE_CURRENT_SOURCE_DIR}
                     PASS_REGULAR_EXPRESSION "there is no OpenCL platform")

set(alone ${CMAKE_CURRENT_BINARY_DIR}/alone)
add_test(NAME opencl.builds_alone
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${source} ${alone}
                 --build-generator ${CMAKE_GENERATOR}
                 --build-options -DCMAKE_PREFIX_PATH=${PROJECT_BINARY_DIR}
                 --test-command $<TARGET_FILE:halyard_command> conform --device=opencl
                                --driver_path=${alone} --kernels=${source}/kernels
                                --rule=kernels-given)

set_tests_properties(opencl.driver opencl.builds_alone PROPERTIES LABELS plain TIMEOUT 300
                     ENVIRONMENT "${environment}")
