halyard_add_program(compile_trials trials.mlir --iree-hal-target-device=local
                    --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic)

halyard_add_pytest(compile-front compile-step plain)
set_tests_properties(compile-front PROPERTIES ENVIRONMENT_MODIFICATION
                     PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
