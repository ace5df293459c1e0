add_library(halyard_hal_inline STATIC buffers.cpp loader.cpp)
target_link_libraries(halyard_hal_inline PUBLIC halyard_hal)
