halyard_add_pytest(compile-recipes compile-step plain)
set_property(TEST compile-recipes PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
