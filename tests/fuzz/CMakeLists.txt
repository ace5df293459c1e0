# Only `./dev fuzz` builds these, with the preset `fuzz`.
function(halyard_add_fuzzer name)
  add_executable(halyard_fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_options(halyard_fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(halyard_fuzz_${name} PRIVATE ${ARGN})
  target_include_directories(halyard_fuzz_${name} PRIVATE ..)
  target_compile_definitions(halyard_fuzz_${name} PRIVATE
                             HALYARD_PROGRAM_DIR="${HALYARD_PROGRAM_DIR}")
endfunction()

halyard_add_fuzzer(capture halyard_capture)
halyard_add_fuzzer(container halyard_vm)
halyard_add_fuzzer(verifier halyard_vm)
halyard_add_fuzzer(parameters Halyard::runtime)
halyard_add_fuzzer(tensors halyard_tensor)
add_dependencies(halyard_fuzz_container halyard_vm_programs)
add_dependencies(halyard_fuzz_verifier halyard_vm_programs)
add_dependencies(halyard_fuzz_tensors halyard_driver_local-task)
