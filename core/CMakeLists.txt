pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.8)
pkg_check_modules(liburing REQUIRED IMPORTED_TARGET liburing>=2.3)

# The public headers alone: all that a plugin or a kernel may use.
add_library(halyard_headers INTERFACE)
add_library(Halyard::headers ALIAS halyard_headers)
set_target_properties(halyard_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(halyard_headers INTERFACE
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# Unit tests link these objects to reach what the shared library hides. The folders are in the order
# of their layers, from the bottom.
add_library(
  halyard_objects OBJECT
  base/assert.cpp base/cgroup.cpp base/job_place.cpp base/lock_order.cpp base/log.cpp
  base/process.cpp base/status.cpp base/system.cpp
  hooks/hooks.cpp hooks/identity.cpp hooks/layer_list.cpp hooks/layers.cpp
  threads/callback_pool.cpp threads/cascade.cpp threads/crew.cpp threads/job_hints.cpp
  threads/job_queue.cpp threads/poll_thread.cpp threads/topology.cpp threads/worker_pool.cpp
  threads/worker_set.cpp
  async/completion.cpp async/conversions.cpp async/delivery.cpp async/group.cpp async/runner.cpp
  async/task_pool.cpp
  sync/async_values.cpp sync/blocked_waits.cpp sync/fence.cpp sync/layer_events.cpp
  sync/notifications.cpp sync/semaphore.cpp sync/value_tree.cpp sync/wait.cpp sync/watch.cpp
  io/file.cpp io/proactor.cpp io/request.cpp io/thread_backend.cpp io/uring_backend.cpp
  backend/abilities.cpp backend/backend.cpp backend/counter_sampler.cpp backend/description.cpp
  backend/driver_calls.cpp backend/host_loaders.cpp
  backend/layer_events.cpp backend/native_kernels.cpp backend/offers.cpp backend/targets.cpp
  memory/buffer.cpp memory/device_memory.cpp memory/imports.cpp memory/layer_events.cpp
  memory/mapping.cpp memory/pool.cpp memory/storage.cpp
  commands/encoder.cpp commands/executable.cpp commands/executable_loading.cpp
  commands/layer_events.cpp commands/lowering.cpp commands/recorder.cpp commands/recording.cpp
  commands/operation_call.cpp commands/operation_table.cpp commands/timing.cpp
  schedule/backlog.cpp schedule/command_operation.cpp schedule/demand.cpp schedule/division.cpp
  schedule/host_operation.cpp schedule/layer_events.cpp schedule/live_operations.cpp
  schedule/native_queue.cpp schedule/operation.cpp schedule/progress_analysis.cpp
  schedule/progress_watchdog.cpp schedule/scheduler.cpp schedule/submit_commands.cpp
  allocation/allocator.cpp allocation/blocking_allocation.cpp allocation/buffer_operations.cpp
  allocation/buffer_users.cpp allocation/full_pool.cpp allocation/pending_frees.cpp
  allocation/throttle.cpp
  transfers/changes.cpp transfers/emulation.cpp transfers/file_operation.cpp
  transfers/file_transfer.cpp transfers/splitting.cpp transfers/staging.cpp
  transfers/substitute_buffers.cpp transfers/unaligned.cpp
  channels/channel.cpp channels/checking.cpp channels/collective_operation.cpp
  channels/collective_poller.cpp channels/opening.cpp channels/provider.cpp channels/sign_check.cpp
  channels/solo.cpp channels/stages.cpp
  device/device_state.cpp device/exit_guard.cpp
  diagnostics/hang_report.cpp diagnostics/wait_graph.cpp diagnostics/watchdog.cpp
  loading/driver_io.cpp loading/driver_loader.cpp loading/host_services.cpp loading/layer_loader.cpp
  loading/provider_loader.cpp loading/search.cpp
  api/channel.cpp api/command_recorder.cpp api/device.cpp api/discovery.cpp api/interop.cpp
  api/io.cpp api/origin.cpp api/queue.cpp api/target.cpp api/waiting.cpp)
target_include_directories(halyard_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(halyard_objects PUBLIC Halyard::headers PkgConfig::hwloc fmt::fmt
                                             Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(halyard_objects PUBLIC PkgConfig::liburing halyard_support)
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
