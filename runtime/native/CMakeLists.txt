add_library(halyard_native OBJECT definition.cpp module.cpp services.cpp)
target_link_libraries(halyard_native PRIVATE halyard_hal halyard_loading)
target_link_libraries(halyard_programs PRIVATE halyard_native
                      INTERFACE $<TARGET_OBJECTS:halyard_native>)

# All that a native module or an executable plugin may use.
add_library(halyard_extension_headers INTERFACE)
target_include_directories(halyard_extension_headers INTERFACE ../include)
target_link_libraries(halyard_extension_headers INTERFACE Halyard::headers)
