# The template, and the drivers that the porting guide's diffs make of it.

# halyard_add_guide_driver(NAME STEP...): the template after those steps, in the calling folder.
function(halyard_add_guide_driver name)
  find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
  set(template ${PROJECT_SOURCE_DIR}/plugins/examples/template)
  set(inputs ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/apply_guide.py ${PROJECT_SOURCE_DIR}/docs/porting.md
             ${template}/driver.c)
  add_custom_command(OUTPUT ${name}.c COMMAND Python3::Interpreter ${inputs} ${name}.c ${ARGN}
                     DEPENDS ${inputs} VERBATIM)
  halyard_add_driver(${name} ${name}.c ${template}/model.c)
  target_include_directories(halyard_driver_${name} PRIVATE ${template})
  set_target_properties(halyard_driver_${name} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

halyard_add_guide_driver(guide-format format)
halyard_add_guide_driver(guide-fast semaphores fence prepared interop)
# Only built: the suite reaches these states by turning the later abilities off.
halyard_add_guide_driver(guide-semaphores format semaphores)
halyard_add_guide_driver(guide-fence format semaphores fence)
halyard_add_guide_driver(guide-prepared format semaphores fence prepared)

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
add_custom_command(
  OUTPUT kernels/add.acme-bin
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/pack_kernels.py
          $<TARGET_FILE:conformance_portable_cpu> kernels
  DEPENDS pack_kernels.py conformance_portable_cpu
  VERBATIM)
add_custom_target(guide_kernels DEPENDS kernels/add.acme-bin)
add_dependencies(halyard_driver_guide-format guide_kernels)

set(here --driver_path=${CMAKE_CURRENT_BINARY_DIR})
halyard_add_conformance_test(template template LABELS porting
                             ARGUMENTS --driver_path=$<TARGET_FILE:halyard_driver_template>)
halyard_add_conformance_test(guide-fast guide-fast LABELS porting ARGUMENTS ${here})
halyard_add_conformance_test(guide-format guide-format LABELS porting
                             ARGUMENTS ${here} --kernels=${CMAKE_CURRENT_BINARY_DIR}/kernels
                                       --filter=*Kernel*:*Executable*:*Dispatch*)
