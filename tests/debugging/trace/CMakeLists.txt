add_executable(halyard_traced traced.cpp)
target_link_libraries(halyard_traced PRIVATE Halyard::halyard)
target_compile_options(halyard_traced PRIVATE -O0)
halyard_add_pytest(trace layers)
