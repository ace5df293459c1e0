halyard_add_driver(local-task driver.cpp execution.cpp offers.cpp operation.cpp queue.cpp
                   shared_memory.cpp transfers.cpp)
target_link_libraries(halyard_driver_local-task PRIVATE ${CMAKE_DL_LIBS})
add_subdirectory(operations)

# The same plugin under a second name, which makes it start no workers.
set(plugin libhalyard_driver_local-task.so)
set(alias libhalyard_driver_local-sync.so)
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK ${plugin} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${alias} SYMBOLIC)

install(TARGETS halyard_driver_local-task LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${alias} TYPE LIB)
