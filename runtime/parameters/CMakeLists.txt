find_package(nlohmann_json 3.9 REQUIRED)

add_library(halyard_parameters OBJECT
  batch.cpp catalogue.cpp cursor.cpp file_version.cpp formats.cpp gguf.cpp handles.cpp irpa.cpp
  json.cpp module.cpp open.cpp safetensors.cpp storage.cpp suggestions.cpp
  turbine.cpp usage.cpp weight_record.cpp)
target_link_libraries(halyard_parameters PUBLIC halyard_hal PRIVATE nlohmann_json::nlohmann_json)
