# It needs only GoogleTest and the libraries themselves, so ./dev aarch64 builds it too.
add_executable(halyard_operations_tests library_test.cpp trial.cpp)
target_include_directories(halyard_operations_tests PRIVATE ${PROJECT_SOURCE_DIR}/drivers/local-task)
target_link_libraries(halyard_operations_tests PRIVATE Halyard::headers GTest::gtest_main
                                                       ${CMAKE_DL_LIBS})
target_compile_definitions(halyard_operations_tests PRIVATE
                           HALYARD_LIBRARY_DIR="$<TARGET_FILE_DIR:halyard_operations_portable>")
# The reference's loops are in this file.
set_source_files_properties(trial.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_dependencies(halyard_operations_tests halyard_driver_local-task)
add_test(NAME operations.library COMMAND halyard_operations_tests)
