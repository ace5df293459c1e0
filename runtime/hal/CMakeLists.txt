add_library(halyard_hal OBJECT
  buffers.cpp changes.cpp channels.cpp commands.cpp devices.cpp foreign.cpp mismatch.cpp module.cpp objects.cpp
  integer_signs.cpp pending_tensors.cpp queues.cpp split_sites.cpp tensors.cpp)
target_include_directories(halyard_hal PUBLIC ../include)
target_link_libraries(halyard_hal PUBLIC halyard_executables halyard_tensor_conversion halyard_vm)
