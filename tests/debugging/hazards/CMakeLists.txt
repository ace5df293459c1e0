add_executable(halyard_races races.cpp)
target_link_libraries(halyard_races PRIVATE Halyard::runtime)
target_compile_options(halyard_races PRIVATE -O0)
halyard_add_pytest(hazards layers)

# A case fails if an error is logged, and each hazard is one.
halyard_add_conformance_test(hazards local-task LABELS layers plain
                             ENVIRONMENT HALYARD_LAYERS=hazards
                             ARGUMENTS --filter=*:-*/*
                                       --expectations=${CMAKE_CURRENT_SOURCE_DIR}/deliberate.txt)
