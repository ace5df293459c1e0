add_library(halyard_vm STATIC
  buffer.cpp
  container.cpp
  context.cpp
  control.cpp
  footprint.cpp
  linker.cpp
  list.cpp
  machine.cpp
  module.cpp
  object.cpp
  opcodes.cpp
  origins.cpp
  signature.cpp
  source_map.cpp
  storage.cpp
  verifier.cpp)
target_include_directories(halyard_vm PUBLIC ${PROJECT_SOURCE_DIR}/runtime)
# A multiplication and an addition round twice on every processor.
target_compile_options(halyard_vm PRIVATE -ffp-contract=off)
target_link_libraries(halyard_vm PUBLIC Halyard::halyard halyard_support)
