# Loadable parts other than the main drivers. They are sorted by kind.

add_subdirectory(layers/faults)
add_subdirectory(layers/hazards)
add_subdirectory(layers/record)
add_subdirectory(layers/trace)
add_subdirectory(providers/mpi)

# Its own CMakeLists.txt is the vendor's. It is kept out of the folder that the loader searches.
if(HALYARD_BUILD_TESTS)
  halyard_add_driver(template examples/template/driver.c examples/template/model.c)
  set_target_properties(halyard_driver_template PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/template)
  target_link_libraries(halyard_driver_template PRIVATE Threads::Threads)
endif()

# The worked example, which is built and kept apart in the same way.
if(HALYARD_BUILD_TESTS)
  find_package(OpenCL 1.2 QUIET GLOBAL)
  if(OpenCL_FOUND)
    halyard_add_driver(opencl examples/opencl/driver.cpp
                       examples/opencl/program.cpp examples/opencl/queues.cpp)
    set_target_properties(halyard_driver_opencl PROPERTIES
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opencl)
    target_link_libraries(halyard_driver_opencl PRIVATE OpenCL::OpenCL)
  else()
    halyard_skip("the opencl driver" "OpenCL's headers and loader (ocl-icd-opencl-dev)")
  endif()
endif()
install(DIRECTORY examples/opencl DESTINATION ${CMAKE_INSTALL_DATADIR}/halyard PATTERN build EXCLUDE)

# A native module and an executable plugin, each with a program that uses it.
foreach(sample IN ITEMS sample_module sample_imports)
  add_library(halyard_${sample} MODULE examples/${sample}/${sample}.c)
  target_link_libraries(halyard_${sample} PRIVATE halyard_extension_headers)
  set_target_properties(halyard_${sample} PROPERTIES PREFIX "" OUTPUT_NAME ${sample}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  install(DIRECTORY examples/${sample} DESTINATION ${CMAKE_INSTALL_DATADIR}/halyard)
endforeach()
