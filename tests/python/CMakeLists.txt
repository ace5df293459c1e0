set(for_cpu --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu
            --iree-llvmcpu-target-cpu=generic)
halyard_add_program(python_calls calls.mlir ${for_cpu})
halyard_add_program(python_scale ${PROJECT_SOURCE_DIR}/examples/programs/scale.mlir ${for_cpu})
halyard_add_program(python_weights weights.mlir ${for_cpu})
halyard_add_spirv_kernel(python_constants constants.comp)

set(importable PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python
               PYTHONPATH=path_list_append:${CMAKE_CURRENT_SOURCE_DIR})
add_subdirectory(api)
add_subdirectory(package)
