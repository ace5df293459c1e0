find_path(HALYARD_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The format, which this layer writes and `halyard replay` reads. It needs nothing of libhalyard.
add_library(halyard_capture STATIC
  capture/external_files.cpp
  capture/footprint.cpp
  capture/frame.cpp
  capture/reader.cpp
  capture/record_file.cpp
  capture/writer.cpp)
target_include_directories(halyard_capture PUBLIC . ..)
target_include_directories(halyard_capture SYSTEM PRIVATE ${HALYARD_XXHASH_INCLUDE_DIR})
target_link_libraries(halyard_capture PUBLIC fmt::fmt)

halyard_add_layer(record file_keeper.cpp layer.cpp recorder.cpp tracked_buffer.cpp)
target_link_libraries(halyard_layer_record PRIVATE halyard_capture)
target_compile_definitions(halyard_layer_record PRIVATE HALYARD_RELEASE="${PROJECT_VERSION}")
install(TARGETS halyard_layer_record LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
