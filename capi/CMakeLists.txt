add_library(halyard_c SHARED buffers.cpp commands.cpp compile.cpp devices.cpp enumerations.cpp
            errors.cpp executables.cpp fences.cpp functions.cpp log.cpp parameters.cpp programs.cpp
            queues.cpp signatures.cpp structs.cpp tensors.cpp values.cpp)
add_library(Halyard::c ALIAS halyard_c)
target_include_directories(halyard_c PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(halyard_c PRIVATE Halyard::runtime halyard_support)
# The C API only grows, so its soname stays the same from release to release.
set_target_properties(halyard_c PROPERTIES EXPORT_NAME c VERSION 1.${PROJECT_VERSION} SOVERSION 1
                      INSTALL_RPATH "$ORIGIN")
if(SKBUILD)
  # A wheel cannot hold links, so the file takes the name by which it is loaded.
  set_property(TARGET halyard_c PROPERTY VERSION)
endif()
# The core keeps its callbacks, so it is never unloaded.
target_link_options(halyard_c PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

install(TARGETS halyard_c EXPORT Halyard)
install(DIRECTORY include/halyard TYPE INCLUDE)
