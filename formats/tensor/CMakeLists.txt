# Tensors as text and as .npy files.
add_library(halyard_tensor STATIC
  appender.cpp
  atomic_file.cpp
  chunks.cpp
  compare.cpp
  element.cpp
  element_type.cpp
  file_format.cpp
  float8.cpp
  input_file.cpp
  layout.cpp
  npy_header.cpp
  print.cpp
  reader.cpp
  tensor.cpp
  value_syntax.cpp
  writer.cpp)
target_link_libraries(halyard_tensor PUBLIC Halyard::halyard halyard_support)

# A separate library, because whoever links it has to link the runtime too.
add_library(halyard_tensor_conversion STATIC conversion.cpp)
target_include_directories(halyard_tensor_conversion PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(halyard_tensor_conversion PUBLIC halyard_tensor)
