# Builds the driver alone, against an installed Halyard, as a vendor would.
cmake_minimum_required(VERSION 3.25)
project(halyard_driver_opencl LANGUAGES CXX)

if(NOT TARGET Halyard::headers)
  if(NOT TARGET Halyard::headers)  # unless a parent project has added Halyard
  find_package(Halyard REQUIRED)
endif()
endif()
find_package(OpenCL 1.2 REQUIRED)

halyard_add_driver(opencl driver.cpp program.cpp queues.cpp)
target_link_libraries(halyard_driver_opencl PRIVATE OpenCL::OpenCL)
target_compile_features(halyard_driver_opencl PRIVATE cxx_std_20)
target_compile_options(halyard_driver_opencl PRIVATE -Wall)

install(TARGETS halyard_driver_opencl LIBRARY DESTINATION ${HALYARD_INSTALL_DRIVERDIR})

enable_testing()
halyard_test_driver(opencl --kernels=${CMAKE_CURRENT_SOURCE_DIR}/kernels)
