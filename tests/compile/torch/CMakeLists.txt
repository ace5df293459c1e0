# These run with the Python that has PyTorch, which ./dev installs for them.
set(python ${PROJECT_SOURCE_DIR}/build/models-venv/bin/python)
halyard_describe_pytest()
list(POP_FRONT command)
add_test(NAME compile-torch COMMAND ${python} ${command} ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(compile-torch PROPERTIES LABELS "pytorch;plain" TIMEOUT 1800
                     ENVIRONMENT "${environment}"
                     ENVIRONMENT_MODIFICATION PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
if(NOT EXISTS ${python} OR NOT TARGET halyard_python)
  set_tests_properties(compile-torch PROPERTIES DISABLED ON)
endif()
