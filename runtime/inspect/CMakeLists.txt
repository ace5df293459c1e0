# The queries of halyard/inspect.hpp and halyard/description.hpp.
find_package(nlohmann_json 3.9 REQUIRED)
add_library(halyard_inspect OBJECT description.cpp device_description.cpp executables.cpp)
target_link_libraries(halyard_inspect PRIVATE halyard_hal nlohmann_json::nlohmann_json)
target_link_libraries(halyard_runtime PRIVATE halyard_inspect)
