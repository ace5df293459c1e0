add_library(halyard_native OBJECT definition.cpp module.cpp services.cpp)
target_link_libraries(halyard_native PRIVATE halyard_hal)
target_link_libraries(halyard_programs PRIVATE halyard_native
                      INTERFACE $<TARGET_OBJECTS:halyard_native>)

# All that a native module or an executable plugin may use.
add_library(halyard_extension_headers INTERFACE)
target_include_directories(halyard_extension_headers INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/../include>)
target_link_libraries(halyard_extension_headers INTERFACE Halyard::headers)
add_library(Halyard::extension_headers ALIAS halyard_extension_headers)
set_target_properties(halyard_extension_headers PROPERTIES EXPORT_NAME extension_headers)
install(TARGETS halyard_extension_headers EXPORT Halyard)
