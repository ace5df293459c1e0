halyard_add_pytest(compile-routing compile-step plain)
set_property(TEST compile-routing PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
