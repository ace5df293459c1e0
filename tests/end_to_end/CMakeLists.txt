halyard_add_cpu_kernels(command_test kernels/command_test.c)
halyard_add_spirv_kernel(command_test kernels/command_test.comp)

# Plugins that the loader must pass over, kept out of the folders that it searches by itself.
set(flawed_dir ${CMAKE_CURRENT_BINARY_DIR}/flawed)
foreach(flaw IN ITEMS no_symbol other_abi no_function)
  add_library(command_test_${flaw} MODULE flawed_driver.c)
  target_link_libraries(command_test_${flaw} PRIVATE Halyard::headers)
  string(TOUPPER ${flaw} macro)
  target_compile_definitions(command_test_${flaw} PRIVATE ${macro})
  set_target_properties(command_test_${flaw} PROPERTIES OUTPUT_NAME halyard_driver_${flaw}
                        LIBRARY_OUTPUT_DIRECTORY ${flawed_dir})
endforeach()

# halyard_add_pytest(NAME LABEL...) runs the calling folder's Python tests, with this one's harness.
function(halyard_add_pytest name)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  set(harness ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider
                                --noconftest -p conftest ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment
    ORT_DISABLE_TELEMETRY=1
    PYTHONPATH=${harness}
    HALYARD_TEST_BUILD=${PROJECT_BINARY_DIR}
    HALYARD_TEST_CMAKE=${CMAKE_COMMAND}
    HALYARD_TEST_NVCC=${HALYARD_NVCC}
    HALYARD_TEST_REQUIRE_ALL=$<BOOL:${HALYARD_REQUIRE_ALL}>
    HALYARD_TEST_SANITIZE=${HALYARD_SANITIZE})
  set_tests_properties(${name} PROPERTIES LABELS "${ARGN}" TIMEOUT 1800
                       ENVIRONMENT "${environment}")
endfunction()

halyard_add_pytest(end-to-end end-to-end no-tsan)
