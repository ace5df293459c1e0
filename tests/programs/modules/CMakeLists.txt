set(back_end --iree-hal-target-device=local --iree-hal-local-target-device-backends)
set(for_cpu ${back_end}=llvm-cpu --iree-llvmcpu-target-cpu=generic)
set(microkernels ${back_end}=vmvx --iree-vmvx-enable-microkernels --iree-opt-data-tiling)

halyard_add_program(models_static models.mlir ${back_end}=vmvx-inline
                    --iree-execution-model=inline-static)
halyard_add_program(models_dynamic models.mlir ${for_cpu} --iree-execution-model=inline-dynamic)
halyard_add_program(models_dynamic_vmvx models.mlir ${microkernels}
                    --iree-execution-model=inline-dynamic)
halyard_add_program(models_vmvx models.mlir ${back_end}=vmvx)
halyard_add_program(microkernels microkernels.mlir ${microkernels})
halyard_add_program(fenced_library ../library.mlir ${back_end}=vmvx
                    --iree-execution-model=async-external)
halyard_add_program(fenced_importer fenced_importer.mlir ${back_end}=vmvx
                    --iree-execution-model=async-external)
halyard_add_program(inline_direct direct.mlir --compile-mode=vm)
halyard_add_program(bad_end bad_end.mlir --compile-mode=vm)
halyard_add_program(vmvx_kernels kernels.mlir --compile-mode=vm)

set(callers ${CMAKE_CURRENT_BINARY_DIR}/callers.mlir)
add_custom_command(OUTPUT ${callers} DEPENDS callers.py VERBATIM
                   COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/callers.py ${callers})
halyard_add_program(vmvx_callers ${callers} --compile-mode=vm)

function(add_link file name import optional)
  configure_file(link.mlir.in ${file}.mlir)
  halyard_add_program(${file} ${CMAKE_CURRENT_BINARY_DIR}/${file}.mlir --compile-mode=vm)
endfunction()
add_link(ping ping pong.twice "")
add_link(pong pong ping.twice "")
add_link(pong_optional pong ping.twice optional)
add_link(ping_thrice ping pong.thrice "")
