foreach(name IN ITEMS library private program)
  halyard_add_program(vm_${name} programs/${name}.mlir --compile-mode=vm)
endforeach()
halyard_add_program(vm_stripped programs/library.mlir --compile-mode=vm
                    --iree-vm-bytecode-module-strip-source-map --iree-vm-emit-polyglot-zip=false)

set(numbers ${HALYARD_PROGRAM_DIR}/vm_numbers)
add_custom_command(OUTPUT ${numbers}.mlir ${numbers}.txt
  COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/numbers_program.py ${numbers}.mlir
          ${numbers}.txt
  DEPENDS numbers_program.py programs/typed.mlir.in VERBATIM)
halyard_add_program(vm_numbers ${numbers}.mlir --compile-mode=vm)

cmake_path(REPLACE_FILENAME HALYARD_IREE_RUN_MODULE iree-as-module OUTPUT_VARIABLE assembler)
set(assembled ${HALYARD_PROGRAM_DIR}/vm_assembled.vmfb)
add_custom_command(OUTPUT ${assembled}
  COMMAND ${assembler} --output=${assembled} ${CMAKE_CURRENT_SOURCE_DIR}/programs/assembled.vmasm
  DEPENDS programs/assembled.vmasm ${assembler} VERBATIM)
add_custom_target(halyard_vm_programs DEPENDS ${assembled})
add_dependencies(halyard_vm_programs halyard_program_vm_library halyard_program_vm_program
                 halyard_program_vm_private halyard_program_vm_stripped halyard_program_vm_numbers)

add_executable(halyard_vm_tests context_test.cpp instruction_test.cpp loading_test.cpp)
target_link_libraries(halyard_vm_tests PRIVATE halyard_vm halyard_test_support GTest::gtest_main)
# Optimising test code would only lengthen the build.
target_compile_options(halyard_vm_tests PRIVATE -O0)
gtest_discover_tests(halyard_vm_tests TEST_PREFIX vm. DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS vm TIMEOUT 120)
target_compile_definitions(halyard_vm_tests PRIVATE HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}")
add_dependencies(halyard_vm_tests halyard_vm_programs)

halyard_add_pytest(vm-peer vm plain)
