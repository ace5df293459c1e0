halyard_add_pytest(compile-device compile-step plain)
set_tests_properties(compile-device PROPERTIES ENVIRONMENT_MODIFICATION
                     PYTHONPATH=path_list_append:${PROJECT_SOURCE_DIR}/python)
