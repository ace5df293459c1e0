# The evaluator, as this build compiles it. ./dev check jax runs the whole folder from a wheel.
set(changes PYTHONPATH=path_list_append:${PROJECT_BINARY_DIR}/python ${sanitized_python})
halyard_describe_pytest()
add_test(NAME jax-values COMMAND ${command} ${CMAKE_CURRENT_SOURCE_DIR}/test_values.py)
# TSan cannot see the locks of JAX's own threads.
set_tests_properties(jax-values PROPERTIES
  LABELS "jax;no-tsan" TIMEOUT 1800
  ENVIRONMENT "${environment};JAX_PLATFORMS=halyard;HALYARD_DEVICE=local-task;HALYARD_JAX_COMPILE=auto"
  ENVIRONMENT_MODIFICATION "${changes}")
