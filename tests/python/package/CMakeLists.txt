halyard_add_pytest(python-package python plain)
set_tests_properties(python-package PROPERTIES ENVIRONMENT_MODIFICATION "${importable}")
