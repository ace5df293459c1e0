# The runtime's side of the compile step (halyard/compile.hpp), and the files that it starts.
find_package(nlohmann_json 3.9 REQUIRED)
find_path(HALYARD_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(halyard_compile OBJECT cache.cpp compile.cpp compiled_model.cpp digest.cpp folders.cpp
            installation.cpp progress_line.cpp source.cpp step_process.cpp trial.cpp
            work_folder.cpp)
# Unoptimised, hashing a large model would take longer than compiling it.
set_source_files_properties(digest.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_include_directories(halyard_compile SYSTEM PRIVATE ${HALYARD_XXHASH_INCLUDE_DIR})
target_link_libraries(halyard_compile PRIVATE halyard_hal nlohmann_json::nlohmann_json)
target_link_libraries(halyard_runtime PRIVATE halyard_compile)

# The runtime finds these in the folder halyard/ beside itself, so an installed tree can be moved.
set(built ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/halyard)
set(installed ${CMAKE_INSTALL_LIBDIR}/halyard)

add_executable(halyard_trial trial_main.cpp)
target_link_libraries(halyard_trial PRIVATE Halyard::runtime)
set_target_properties(halyard_trial PROPERTIES OUTPUT_NAME trial RUNTIME_OUTPUT_DIRECTORY ${built}
                      INSTALL_RPATH "$ORIGIN/..")
install(TARGETS halyard_trial DESTINATION ${installed})

set(package ${PROJECT_SOURCE_DIR}/python/halyard_compile)
file(MAKE_DIRECTORY ${built}/python)
file(CREATE_LINK ${package} ${built}/python/halyard_compile SYMBOLIC)
install(DIRECTORY ${package} DESTINATION ${installed}/python PATTERN __pycache__ EXCLUDE)

# A build tree uses the Python that it was configured with. The link is not installed.
file(REMOVE ${built}/interpreter)
if(IS_ABSOLUTE "${Python3_EXECUTABLE}")
  file(CREATE_LINK ${Python3_EXECUTABLE} ${built}/interpreter SYMBOLIC)
endif()
