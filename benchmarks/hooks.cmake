# The rows that count what the layers' hooks cost.
add_executable(submit_loop submit_loop.cpp)
target_link_libraries(submit_loop PRIVATE Halyard::halyard)
target_compile_definitions(submit_loop PRIVATE HALYARD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The row chooses the core with LD_LIBRARY_PATH, which only the newer kind of run path yields to.
target_link_options(submit_loop PRIVATE LINKER:--enable-new-dtags)
target_sources(halyard_bench PRIVATE hooks.cpp)
add_dependencies(halyard_bench submit_loop)

# A second build of the core, which only `./dev bench` asks for.
set(folder ${PROJECT_BINARY_DIR}/without-hooks)
add_custom_target(core_without_hooks
  COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR} -B ${folder} -G ${CMAKE_GENERATOR}
          --log-level=WARNING -DHALYARD_LAYER_HOOKS=OFF -DHALYARD_UNITY=${HALYARD_UNITY}
          -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
          -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
  COMMAND ${CMAKE_COMMAND} --build ${folder} --target halyard
  VERBATIM)
