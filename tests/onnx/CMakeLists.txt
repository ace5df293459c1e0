halyard_add_pytest(onnx programs plain)
