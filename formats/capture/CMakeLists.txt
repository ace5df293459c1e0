find_path(HALYARD_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The format that the layer `record` writes and `halyard replay` reads. It needs nothing of libhalyard.
add_library(halyard_capture STATIC
  external_files.cpp
  footprint.cpp
  frame.cpp
  reader.cpp
  record_file.cpp
  writer.cpp)
target_include_directories(halyard_capture PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(halyard_capture SYSTEM PRIVATE ${HALYARD_XXHASH_INCLUDE_DIR})
target_link_libraries(halyard_capture PUBLIC fmt::fmt)
