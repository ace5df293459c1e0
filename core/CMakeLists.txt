pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.8)
pkg_check_modules(liburing REQUIRED IMPORTED_TARGET liburing>=2.3)

# The public headers alone: all that a plugin or a kernel may use.
add_library(halyard_headers INTERFACE)
add_library(Halyard::headers ALIAS halyard_headers)
set_target_properties(halyard_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(halyard_headers INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Unit tests link these objects to reach what the shared library hides.
add_library(
  halyard_objects OBJECT
  base/cgroup.cpp base/log.cpp base/process.cpp base/recycler.cpp base/status.cpp
  base/system.cpp
  commands/encoder.cpp commands/lowering.cpp commands/recording.cpp commands/splitting.cpp
  debug/blocked_waits.cpp debug/hang_report.cpp debug/names.cpp debug/timing.cpp
  debug/wait_graph.cpp debug/watchdog.cpp
  device/abilities.cpp device/description.cpp device/device.cpp device/device_state.cpp
  device/discovery.cpp device/executable.cpp device/exit_guard.cpp device/interop.cpp
  io/driver_io.cpp io/file.cpp io/file_transfer.cpp io/io.cpp io/proactor.cpp io/request.cpp
  io/thread_backend.cpp io/uring_backend.cpp
  memory/buffer.cpp memory/imports.cpp memory/pool.cpp memory/staging.cpp memory/storage.cpp
  memory/unaligned.cpp memory/changes.cpp commands/stand_ins.cpp
  schedule/backlog.cpp schedule/buffer_users.cpp schedule/demand.cpp schedule/roster.cpp
  schedule/throttle.cpp
  plugins/host_executables.cpp plugins/host_services.cpp plugins/layers.cpp plugins/loader.cpp
  plugins/layer_loader.cpp plugins/native_kernels.cpp plugins/search.cpp
  schedule/allocator.cpp schedule/command_operation.cpp schedule/file_operation.cpp
  schedule/host_operation.cpp
  schedule/native_queue.cpp schedule/operation.cpp schedule/prospects.cpp schedule/queue.cpp
  schedule/relay.cpp
  sync/fence.cpp sync/semaphore.cpp sync/value_tree.cpp sync/wait.cpp sync/watch.cpp
  threads/callback_pool.cpp threads/cascade.cpp threads/topology.cpp threads/worker_pool.cpp)
target_include_directories(halyard_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(halyard_objects PUBLIC Halyard::headers PkgConfig::hwloc fmt::fmt
                                             Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(halyard_objects PUBLIC PkgConfig::liburing halyard_support)
add_subdirectory(async)
add_subdirectory(channels)
target_compile_definitions(halyard_objects PRIVATE HALYARD_VERSION="${PROJECT_VERSION}")
target_compile_options(halyard_objects PRIVATE -fno-semantic-interposition)
if(NOT HALYARD_LAYER_HOOKS)
  target_compile_definitions(halyard_objects PUBLIC HALYARD_WITHOUT_HOOKS)
endif()

add_library(halyard SHARED)
add_library(Halyard::halyard ALIAS halyard)
target_link_libraries(halyard PUBLIC Halyard::headers PRIVATE halyard_objects)
target_compile_features(halyard PUBLIC cxx_std_20)
set_target_properties(halyard PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${HALYARD_SOVERSION})
# Its threads outlive any dlclose, so it is never unloaded.
target_link_options(halyard PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/core.map)

install(TARGETS halyard halyard_headers EXPORT Halyard)
install(DIRECTORY include/halyard TYPE INCLUDE)
