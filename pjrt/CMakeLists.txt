# The PJRT plugin, which JAX loads. It belongs to the Python package, whose halyard._jax registers it.
add_library(halyard_pjrt MODULE
  accelerator.cpp array.cpp computation.cpp
  api/buffers.cpp api/clients.cpp api/executables.cpp api/table.cpp
  evaluator/arithmetic.cpp evaluator/conversion.cpp evaluator/elementwise.cpp evaluator/evaluator.cpp
  evaluator/indexing.cpp evaluator/movement.cpp evaluator/products.cpp evaluator/reductions.cpp
  evaluator/routine.cpp evaluator/strided_copy.cpp
  graph/bytecode.cpp graph/compiler_math.cpp
  graph/compiler_rewrites.cpp graph/graph.cpp graph/printer.cpp graph/rewrites.cpp
  graph/types.cpp graph/vhlo.cpp graph/vhlo_entries.cpp)
target_include_directories(halyard_pjrt PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(halyard_pjrt PRIVATE Halyard::runtime halyard_tensor)
# A result must not depend on whether the host can fuse a multiply and an add.
target_compile_options(halyard_pjrt PRIVATE -ffp-contract=off -fno-math-errno)
# The core keeps its callbacks, so it is never unloaded.
target_link_options(halyard_pjrt PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(halyard_pjrt PROPERTIES INSTALL_RPATH "$ORIGIN")
add_dependencies(halyard_pjrt halyard_driver_local-task halyard_trial)
install(TARGETS halyard_pjrt LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT python EXCLUDE_FROM_ALL)
