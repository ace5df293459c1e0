cmake_minimum_required(VERSION 3.25)
project(halyard_driver_template LANGUAGES C)

if(NOT TARGET Halyard::headers)  # unless a parent project has added Halyard
  find_package(Halyard REQUIRED)
endif()
find_package(Threads REQUIRED)

# HARDWARE: drop model.c, and link your SDK in its place.
halyard_add_driver(template driver.c model.c)
target_link_libraries(halyard_driver_template PRIVATE Threads::Threads)
target_compile_features(halyard_driver_template PRIVATE c_std_11)
target_compile_options(halyard_driver_template PRIVATE -Wall)

halyard_install_driver(template)

enable_testing()
halyard_test_driver(template --expectations=${CMAKE_CURRENT_SOURCE_DIR}/expectations.txt)
