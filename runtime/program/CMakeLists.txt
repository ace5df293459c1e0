# Some tests link these objects, to reach what the shared library hides.
add_library(halyard_programs OBJECT analysis.cpp arguments.cpp async_call.cpp call_order.cpp
            declaration.cpp devices.cpp donation.cpp fork.cpp function.cpp input_locks.cpp
            inputs.cpp module_file.cpp mutable_state.cpp program.cpp program_analysis.cpp run.cpp
            signature.cpp state_copy.cpp targets.cpp undo_log.cpp unloaded_library.cpp values.cpp)
target_link_libraries(halyard_programs PUBLIC halyard_hal INTERFACE $<TARGET_OBJECTS:halyard_hal>)
target_link_libraries(halyard_programs INTERFACE $<TARGET_OBJECTS:halyard_parameters>)
target_link_libraries(halyard_programs PRIVATE halyard_check halyard_hal_inline halyard_vmvx)

add_library(halyard_runtime SHARED)
add_library(Halyard::runtime ALIAS halyard_runtime)
target_include_directories(halyard_runtime
                           INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>)
target_link_libraries(halyard_runtime PUBLIC Halyard::halyard PRIVATE halyard_programs)
set_target_properties(halyard_runtime PROPERTIES EXPORT_NAME runtime VERSION ${PROJECT_VERSION}
                      SOVERSION ${HALYARD_SOVERSION} INSTALL_RPATH "$ORIGIN")
# The core keeps its loaders and callbacks, so it is never unloaded.
target_link_options(halyard_runtime PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/core.map)

install(TARGETS halyard_runtime EXPORT Halyard)
install(DIRECTORY ../include/halyard TYPE INCLUDE)
