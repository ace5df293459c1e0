add_library(halyard_tensor STATIC
  tensor/appender.cpp
  tensor/chunks.cpp
  tensor/compare.cpp
  tensor/element.cpp
  tensor/element_type.cpp
  tensor/file_format.cpp
  tensor/float8.cpp
  tensor/input_file.cpp
  tensor/layout.cpp
  tensor/npy_header.cpp
  tensor/output_file.cpp
  tensor/print.cpp
  tensor/reader.cpp
  tensor/tensor.cpp
  tensor/text.cpp
  tensor/value_syntax.cpp
  tensor/writer.cpp)
target_include_directories(halyard_tensor PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(halyard_tensor PUBLIC Halyard::halyard fmt::fmt)

add_subdirectory(check)
add_subdirectory(executables)
add_subdirectory(hal)
add_subdirectory(hal_inline)
add_subdirectory(mlir_async)
add_subdirectory(parameters)
add_subdirectory(program)
add_subdirectory(native)
add_subdirectory(vm)
add_subdirectory(vmvx)
