set(cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
        --iree-llvmcpu-target-cpu=generic)
halyard_add_program(check_passing passing.mlir ${cpu})
halyard_add_program(check_passing_vulkan passing.mlir --iree-hal-target-device=vulkan
                    --iree-stream-resource-min-offset-alignment=256) # for SwiftShader
halyard_add_program(check_failing failing.mlir ${cpu})
halyard_add_program(check_nothing nothing.mlir ${cpu})

halyard_add_pytest(check programs)
halyard_repeat_pytest_on_vulkan(check test_check.py host_cannot_map)
