set(environment ${importable} ${sanitized_python})
halyard_add_pytest(python python)
set_tests_properties(python PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")
