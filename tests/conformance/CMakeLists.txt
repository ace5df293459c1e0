# The suite is part of the product, so this folder is added without HALYARD_BUILD_TESTS too.

include(${PROJECT_SOURCE_DIR}/cmake/HalyardVulkanTests.cmake)

# halyard_add_conformance_test(NAME URI [ARGUMENTS ...] [LABELS ...] [ENVIRONMENT ...]
# [UNDER COMMAND...]) registers a run of `halyard conform` as the test conformance.NAME. It leaves
# out the level of models, which starts the compiler; tests/vendor runs that.
function(halyard_add_conformance_test name uri)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "" "ARGUMENTS;LABELS;ENVIRONMENT;UNDER")
  list(APPEND test_ARGUMENTS --level=transfers --level=operations --level=kernels)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
    list(APPEND test_ARGUMENTS "--launcher=${emulator}")
  endif()
  add_test(NAME conformance.${name}
           COMMAND ${test_UNDER} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:halyard_command>
                   conform ${test_ARGUMENTS} --device=${uri})
  list(PREPEND test_LABELS conformance)
  set_tests_properties(conformance.${name} PROPERTIES LABELS "${test_LABELS}" TIMEOUT 900
                       ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

find_package(nlohmann_json 3.9 REQUIRED)
find_package(GTest 1.12 QUIET)
# Debian's GCC has libbacktrace among its own files, where Clang finds the library but not the header.
find_path(HALYARD_BACKTRACE_INCLUDE_DIR backtrace.h HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES}
          PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)
if(NOT GTest_FOUND OR NOT HALYARD_BACKTRACE_INCLUDE_DIR)
  halyard_skip("`halyard conform`" "GoogleTest 1.12 or later (libgtest-dev) and libbacktrace")
  return()
endif()

set(cases
    discovery_test.cpp
    buffer_test.cpp
    transfer_test.cpp
    executable_test.cpp
    dispatch_test.cpp
    command_buffer_test.cpp
    submission_test.cpp
    resubmission_test.cpp
    rewrite_test.cpp
    hazard_test.cpp
    timestamp_test.cpp
    host_kernel_test.cpp
    operation_test.cpp
    operation_order_test.cpp
    model_test.cpp
    fault_test.cpp
    interop_test.cpp
    semaphore_test.cpp
    notification_test.cpp
    queue_test.cpp
    host_call_test.cpp
    pool_test.cpp
    file_test.cpp
    pair_test.cpp
    collective_test.cpp
    lifetime_test.cpp
    random_graph_test.cpp
    stress/leak_test.cpp
    stress/memory_test.cpp
    stress/stream_test.cpp)
set(harness
    graphs/program.cpp
    graphs/trial.cpp
    harness/catalogue.cpp
    harness/checks.cpp
    harness/compiling.cpp
    harness/configuration.cpp
    harness/crashes.cpp
    harness/events.cpp
    harness/fixture.cpp
    harness/gauges.cpp
    harness/levels.cpp
    harness/main.cpp
    harness/test_kernels.cpp
    harness/trail.cpp
    harness/vendor_cases.cpp
    harness/worker.cpp
    operations/loaded.cpp)
add_library(halyard_operation_cases OBJECT operations/cases.cpp)
target_include_directories(halyard_operation_cases PRIVATE ..)
target_link_libraries(halyard_operation_cases PUBLIC Halyard::halyard halyard_support)
target_compile_options(halyard_operation_cases PRIVATE -O2)
add_executable(halyard_conformance ${cases} ${harness} harness/contents.cpp)
# Optimising the cases takes far longer than running them. The long loops are in this one.
target_compile_options(halyard_conformance PRIVATE -O0)
set_source_files_properties(harness/contents.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_include_directories(halyard_conformance PRIVATE
                           .. ${PROJECT_SOURCE_DIR}/tools ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(halyard_conformance PRIVATE Halyard::runtime halyard_support GTest::gtest
                      halyard_operation_cases nlohmann_json::nlohmann_json backtrace Threads::Threads)
add_dependencies(halyard_conformance halyard_command halyard_driver_local-task)
install(TARGETS halyard_conformance)
# A failure names its line, and the kernels are the model for those in another format.
install(FILES ${cases} DESTINATION ${CMAKE_INSTALL_DATADIR}/halyard/conformance)
install(DIRECTORY kernels DESTINATION ${CMAKE_INSTALL_DATADIR}/halyard/conformance)

# The page is the one place where the rules are stated.
set(page ${PROJECT_SOURCE_DIR}/docs/rules.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} rules)
file(CONFIGURE OUTPUT rules_page.inc CONTENT "R\"page(@rules@)page\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernels/portable.mlir)
file(READ kernels/portable.mlir source)
file(CONFIGURE OUTPUT portable_kernels.inc CONTENT "R\"mlir(@source@)mlir\"\n" @ONLY)
# The rest of that folder is GCC's own, and would mislead another compiler.
configure_file(${HALYARD_BACKTRACE_INCLUDE_DIR}/backtrace.h backtrace/backtrace.h COPYONLY)
target_include_directories(halyard_conformance SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/backtrace)

set(kernel_files "")
foreach(name portable host_only)
  halyard_add_cpu_kernels(conformance_${name} kernels/${name}.c)
  add_dependencies(halyard_conformance conformance_${name}_cpu)
  list(APPEND kernel_files conformance_${name}.so)
endforeach()
if(TARGET halyard_driver_vulkan)
  foreach(name add affine count echo locate measure nothing sum)
    halyard_add_spirv_kernel(conformance_${name} kernels/${name}.comp)
    add_dependencies(halyard_conformance conformance_${name}_spirv)
    list(APPEND kernel_files conformance_${name}.spv)
  endforeach()
endif()
halyard_add_cuda_kernels(conformance_portable kernels/portable.cu)
add_dependencies(halyard_conformance conformance_portable_cuda)
list(APPEND kernel_files conformance_portable.fatbin)
list(TRANSFORM kernel_files PREPEND ${HALYARD_KERNEL_DIR}/)
# A format whose compiler is missing has no files.
install(FILES ${kernel_files} DESTINATION ${CMAKE_INSTALL_LIBDIR}/halyard/kernels OPTIONAL)

# The program finds them by one relative path, in the build tree too.
set_source_files_properties(harness/main.cpp PROPERTIES COMPILE_DEFINITIONS
                            HALYARD_KERNELS_FROM_PROGRAM="${bin_to_lib}/halyard/kernels")
cmake_path(SET beside_program NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${bin_to_lib}/halyard)
file(MAKE_DIRECTORY ${beside_program})
file(CREATE_LINK ${HALYARD_KERNEL_DIR} ${beside_program}/kernels SYMBOLIC)
