halyard_add_pytest(compile-older older-compiler plain)
set_property(TEST compile-older PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
