halyard_add_pytest(compile-onnx compile-step plain)
set_property(TEST compile-onnx PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
