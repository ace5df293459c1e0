halyard_add_layer(trace backlog.cpp drawing.cpp layer.cpp output.cpp packets.cpp profile.cpp
                  threads.cpp tracer.cpp)
target_include_directories(halyard_layer_trace PRIVATE .. ${PROJECT_SOURCE_DIR})
target_link_libraries(halyard_layer_trace PRIVATE fmt::fmt Threads::Threads)
install(TARGETS halyard_layer_trace LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
