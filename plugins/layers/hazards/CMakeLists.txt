halyard_add_layer(hazards checker.cpp event.cpp layer.cpp happens_before.cpp shadow.cpp)
target_include_directories(halyard_layer_hazards PRIVATE .. ${PROJECT_SOURCE_DIR})
target_link_libraries(halyard_layer_hazards PRIVATE fmt::fmt)
install(TARGETS halyard_layer_hazards LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
