# Runs of the suite on the CPU and on Vulkan, and the tests of its runner.

# Each further configuration runs only the cases that it can affect, with every ability on.
function(add_partial_run name uri suites)
  list(JOIN suites ".*:" filter)
  halyard_add_conformance_test(${name} ${uri} ARGUMENTS "--filter=${filter}.*-*/without_*:*VeryLong*"
                               ${ARGN})
endfunction()

set(scheduling CommandBuffers Completions Dispatches FailingKernels Floods HostKernels HostWaits IndirectDispatches
               NoWaiter Ordering ParallelKernels RandomGraphs RunningKernel Threads Waits)
set(limits BindingTables Completions Dispatches IndirectDispatches IndirectGridsPastTheLimit Queues
           RandomGraphs Resubmissions Timestamps Transfers Waits)
set(memory Buffers Files Mappings Pairs RandomGraphs)

halyard_add_conformance_test(local-task local-task)
if(HALYARD_SANITIZE)
  add_partial_run(local-sync local-sync "${scheduling}")
else()
  halyard_add_conformance_test(local-sync local-sync)
  add_partial_run(local-task.one_worker "local-task://?workers=1" "${scheduling}")
  add_partial_run(local-task.five_workers "local-task://?workers=5" "${scheduling}")
  add_partial_run(local-task.io_threads local-task "Files;SyncDescriptors"
                  ENVIRONMENT HALYARD_IO=threads)
endif()

if(TARGET halyard_driver_vulkan)
  set(vulkan LABELS vulkan UNDER ${CMAKE_CURRENT_SOURCE_DIR}/with_validation.sh)
  add_partial_run(vulkan.min_limits "vulkan://?force_staging=1&min_limits=1&queues=2" "${limits}"
                  ${vulkan})
  if(NOT HALYARD_SANITIZE)
    halyard_add_conformance_test(vulkan "vulkan://?" ${vulkan})
    # That run takes the machine's first device, which is its own lavapipe if it has no GPU.
    halyard_add_vulkan_test(conformance.vulkan IMPLEMENTATIONS current-lavapipe swiftshader
      COMMAND halyard_command conform --device=vulkan://?validation=1 LABELS conformance)
    add_partial_run(vulkan.non_coherent "vulkan://?force_non_coherent=1&force_staging=1"
                    "${memory}" ${vulkan})
    add_partial_run(vulkan.io_threads "vulkan://?force_staging=1" Files ${vulkan}
                    ENVIRONMENT HALYARD_IO=threads)
  endif()
endif()

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
halyard_add_driver(moody moody_driver.c)
target_compile_definitions(halyard_driver_moody PRIVATE
                           LOCAL_TASK="$<TARGET_FILE:halyard_driver_local-task>")
target_link_libraries(halyard_driver_moody PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(halyard_driver_moody PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME conformance.runner
  COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set(environment
  HALYARD_TEST_BUILD=${PROJECT_BINARY_DIR}
  HALYARD_TEST_CMAKE=${CMAKE_COMMAND}
  HALYARD_TEST_SANITIZE=${HALYARD_SANITIZE}
  PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/end_to_end)
set_tests_properties(conformance.runner PROPERTIES LABELS "conformance;no-tsan" ENVIRONMENT "${environment}")
