halyard_add_cpu_kernels(capi_kernels kernels.c)

set(template ${PROJECT_SOURCE_DIR}/plugins/examples/template)
halyard_add_driver(echo echo_driver.c ${template}/driver.c ${template}/model.c)
set_property(SOURCE ${template}/driver.c
             PROPERTY COMPILE_DEFINITIONS halyard_driver_entry=template_entry)
target_link_libraries(halyard_driver_echo PRIVATE Threads::Threads)
set_target_properties(halyard_driver_echo PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(halyard_capi_tests buffers_test.c check.c commands_test.c devices_test.c
               errors_test.c fences_test.c functions_test.c main.c parameters_test.c
               programs_test.c)
target_link_libraries(halyard_capi_tests PRIVATE Halyard::c Threads::Threads)
target_compile_options(halyard_capi_tests PRIVATE -O0)
target_compile_definitions(halyard_capi_tests PRIVATE
                           HALYARD_TEST_ECHO_DRIVER="$<TARGET_FILE:halyard_driver_echo>"
                           HALYARD_TEST_KERNELS="$<TARGET_FILE:capi_kernels_cpu>"
                           HALYARD_TEST_MODULE="$<TARGET_FILE:halyard_sample_module>"
                           HALYARD_TEST_IMPORTS="$<TARGET_FILE:halyard_sample_imports>"
                           HALYARD_TEST_PROGRAMS="${HALYARD_PROGRAM_DIR}"
                           HALYARD_TEST_VERSION="${PROJECT_VERSION}")
add_dependencies(halyard_capi_tests capi_kernels_cpu halyard_driver_echo halyard_driver_local-task
                 halyard_sample_imports halyard_sample_module)

set(subjects buffers commands devices errors fences)
if(HALYARD_IREE_COMPILE)
  list(APPEND subjects functions parameters programs)
  set(for_cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
              --iree-llvmcpu-target-cpu=generic)
  halyard_add_program(capi_weighted ${PROJECT_SOURCE_DIR}/examples/parameters/scale.mlir ${for_cpu})
  foreach(name IN ITEMS capi_weighted direct inputs inputs_fences state tour uses_imports
                        uses_module)
    add_dependencies(halyard_capi_tests halyard_program_${name})
  endforeach()

  # It replaces operator new, and runs each trial in a new process.
  add_executable(halyard_capi_shortage_tests shortage_test.cpp ../core/shortage/shortage.cpp)
  target_link_libraries(halyard_capi_shortage_tests PRIVATE Halyard::c halyard_test_support
                        GTest::gtest_main ${CMAKE_DL_LIBS})
  set_target_properties(halyard_capi_shortage_tests PROPERTIES ENABLE_EXPORTS ON)
  target_compile_definitions(halyard_capi_shortage_tests PRIVATE
                             HALYARD_TEST_PROGRAMS="${HALYARD_PROGRAM_DIR}")
  target_compile_options(halyard_capi_shortage_tests PRIVATE -O0)
  add_dependencies(halyard_capi_shortage_tests halyard_driver_local-task halyard_program_tour)
  add_test(NAME capi.shortage COMMAND halyard_capi_shortage_tests)
  set_tests_properties(capi.shortage PROPERTIES LABELS "capi;no-tsan" TIMEOUT 300)

  add_subdirectory(outside)
  add_subdirectory(serving)
endif()
foreach(subject IN LISTS subjects)
  add_test(NAME capi.${subject} COMMAND halyard_capi_tests ${subject})
  set_tests_properties(capi.${subject} PROPERTIES LABELS capi TIMEOUT 120)
endforeach()
