add_library(halyard_check STATIC module.cpp)
target_link_libraries(halyard_check PUBLIC halyard_hal)
