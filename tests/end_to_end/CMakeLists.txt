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

halyard_add_driver(unlistable unlistable_driver.c)
set_target_properties(halyard_driver_unlistable PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Sets `command`, which runs pytest with this folder's harness, and the `environment` that it needs.
function(halyard_describe_pytest)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  set(harness ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(command ${Python3_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider --noconftest -p conftest
      PARENT_SCOPE)
  set(environment
    ORT_DISABLE_TELEMETRY=1
    PYTHONPATH=${harness}
    HALYARD_CACHE_DIR=${PROJECT_BINARY_DIR}/model-cache
    HALYARD_TEST_BUILD=${PROJECT_BINARY_DIR}
    HALYARD_TEST_CMAKE=${CMAKE_COMMAND}
    HALYARD_TEST_NVCC=${HALYARD_NVCC}
    HALYARD_TEST_REQUIRE_ALL=$<BOOL:${HALYARD_REQUIRE_ALL}>
    HALYARD_TEST_SANITIZE=${HALYARD_SANITIZE}
    PARENT_SCOPE)
endfunction()

# halyard_add_pytest(NAME LABEL...) runs the calling folder's Python tests.
function(halyard_add_pytest name)
  halyard_describe_pytest()
  add_test(NAME ${name} COMMAND ${command} ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${ARGN}" TIMEOUT 1800
                       ENVIRONMENT "${environment}")
endfunction()

# halyard_repeat_pytest_on_vulkan(NAME FILE KEYWORD) runs those tests of a file whose names have the
# keyword again, on the Vulkan implementations other than the system's.
function(halyard_repeat_pytest_on_vulkan name file keyword)
  if(TARGET halyard_driver_vulkan)
    halyard_describe_pytest()
    halyard_add_vulkan_test(${name} IMPLEMENTATIONS current-lavapipe swiftshader LABELS programs
      COMMAND ${command} ${CMAKE_CURRENT_SOURCE_DIR}/${file} -k ${keyword}
      ENVIRONMENT ${environment})
  endif()
endfunction()

halyard_add_pytest(end-to-end end-to-end no-tsan)
