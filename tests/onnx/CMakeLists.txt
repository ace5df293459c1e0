halyard_add_pytest(onnx compile-step plain)
set_property(TEST onnx PROPERTY ENVIRONMENT_MODIFICATION
             PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python)
