add_library(halyard_vmvx STATIC arrays.cpp elementwise.cpp module.cpp tiles.cpp)
target_link_libraries(halyard_vmvx PUBLIC halyard_vm PRIVATE halyard_tensor)
