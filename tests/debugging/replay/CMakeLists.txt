halyard_add_cpu_kernels(rough_saxpy rough_saxpy.c)

add_executable(halyard_recorded_program recorded_program.cpp)
target_link_libraries(halyard_recorded_program PRIVATE Halyard::halyard)
target_compile_options(halyard_recorded_program PRIVATE -O0)
set_target_properties(halyard_recorded_program PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(halyard_recorded_program halyard_layer_record halyard_layer_faults
                 halyard_driver_local-task halyard_driver_simulated conformance_portable_cpu)

halyard_add_pytest(replay debugging)
