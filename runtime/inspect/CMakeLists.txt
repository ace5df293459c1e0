# The queries of halyard/inspect.hpp.
add_library(halyard_inspect OBJECT description.cpp executables.cpp)
target_link_libraries(halyard_inspect PRIVATE halyard_hal)
target_link_libraries(halyard_runtime PRIVATE halyard_inspect)
