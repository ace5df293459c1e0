# Tensors as text and as .npy files.
add_library(halyard_tensor STATIC
  appender.cpp
  chunks.cpp
  compare.cpp
  element.cpp
  element_type.cpp
  file_format.cpp
  float8.cpp
  input_file.cpp
  layout.cpp
  npy_header.cpp
  output_file.cpp
  print.cpp
  reader.cpp
  tensor.cpp
  value_syntax.cpp
  writer.cpp)
target_link_libraries(halyard_tensor PUBLIC Halyard::halyard halyard_support)
