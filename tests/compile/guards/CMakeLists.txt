halyard_add_pytest(compile-guards compile-step plain)
set_property(TEST compile-guards PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
