add_library(halyard_hal OBJECT
  assumed_signs.cpp buffers.cpp changes.cpp channels.cpp commands.cpp devices.cpp foreign.cpp
  integer_signs.cpp mismatch.cpp module.cpp objects.cpp offload.cpp pending_tensors.cpp
  queues.cpp split_sites.cpp tensors.cpp)
target_include_directories(halyard_hal PUBLIC ../include)
target_link_libraries(halyard_hal PUBLIC halyard_executables halyard_tensor_conversion halyard_vm)
