add_executable(halyard_races races.cpp)
target_link_libraries(halyard_races PRIVATE Halyard::halyard)
target_compile_options(halyard_races PRIVATE -O0)
halyard_add_pytest(hazards layers)
