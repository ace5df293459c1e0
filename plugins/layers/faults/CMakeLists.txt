halyard_add_layer(faults faults.c)
install(TARGETS halyard_layer_faults LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
