# Compiles MLIR to .vmfb files for the tests, with the IREE release that requirements-test.txt pins.
# Without it, HALYARD_IREE_COMPILE is false.

find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
cmake_path(GET Python3_EXECUTABLE PARENT_PATH python_folder)
# Only beside the tests' Python, because a compiler found elsewhere may be of any release.
find_program(HALYARD_IREE_COMPILE iree-compile PATHS ${python_folder} NO_DEFAULT_PATH)
find_program(HALYARD_IREE_RUN_MODULE iree-run-module PATHS ${python_folder} NO_DEFAULT_PATH)
if(NOT HALYARD_IREE_COMPILE OR NOT HALYARD_IREE_RUN_MODULE)
  set(HALYARD_IREE_COMPILE FALSE)
  halyard_skip("testing compiled programs" "the IREE packages of requirements-test.txt")
endif()

set(HALYARD_PROGRAM_DIR ${PROJECT_BINARY_DIR}/programs)
file(MAKE_DIRECTORY ${HALYARD_PROGRAM_DIR})
set(HALYARD_PROGRAM_CACHE ${PROJECT_BINARY_DIR}/program-cache
    CACHE PATH "A folder through which build trees share compiled programs")

# halyard_add_program(NAME SOURCE [FLAG...]): the target halyard_program_NAME makes NAME.vmfb in
# HALYARD_PROGRAM_DIR.
function(halyard_add_program name source)
  cmake_path(ABSOLUTE_PATH source)
  set(output ${HALYARD_PROGRAM_DIR}/${name}.vmfb)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile_program.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -Dcompiler=${HALYARD_IREE_COMPILE} -Dsource=${source} "-Dflags=${ARGN}"
            -Doutput=${output} -Dcached=${HALYARD_PROGRAM_CACHE}/${name} -P ${script}
    DEPENDS ${source} ${HALYARD_IREE_COMPILE} ${script}
    COMMENT "Compiling ${name}.vmfb"
    VERBATIM)
  add_custom_target(halyard_program_${name} ALL DEPENDS ${output})
endfunction()
