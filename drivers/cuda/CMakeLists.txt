# The library is opened at run time, so only the toolkit's headers are needed here.
if(NOT TARGET halyard_cuda_headers)
  return()
endif()
pkg_check_modules(fatbin_codecs QUIET IMPORTED_TARGET liblz4 libzstd)
if(NOT fatbin_codecs_FOUND)
  halyard_skip("the cuda driver" "LZ4 and Zstandard (liblz4-dev, libzstd-dev), for fatbins")
  return()
endif()

file(READ builtins.ptx builtins)
file(CONFIGURE OUTPUT builtins.inc CONTENT "R\"ptx(@builtins@)ptx\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS builtins.ptx)

halyard_add_driver(cuda
  api.cpp context.cpp counters.cpp cubin.cpp cublas.cpp description.cpp driver.cpp executable.cpp graph.cpp
  image.cpp interop.cpp launches.cpp memory.cpp multiplier.cpp pinning.cpp products.cpp ptx.cpp
  queue.cpp)
target_include_directories(halyard_driver_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(halyard_driver_cuda PRIVATE
  halyard_cuda_headers PkgConfig::fatbin_codecs fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS halyard_driver_cuda LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
