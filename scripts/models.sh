# shellcheck shell=bash
# ./dev models, ./dev example and ./dev check pytorch. It is sourced by ./dev, which defines what it calls.
: "${root:?}" "${preset:?}" "${venv:?}"

# Apart from build/venv, since it takes gigabytes and needs other versions of some packages there.
install_pytorch() {
  venv=$root/build/models-venv install_python_packages models
}

# test_models [CTEST-ARGUMENT...]
test_models() {
  install_pytorch
  build_tests "$preset"
  # An empty expression selects the tests that pyproject.toml leaves out too.
  PYTEST_ADDOPTS="-m ''" run_tests "$preset" --label-regex '^(models|pytorch)$' "$@"
}

# The quickest tests of the importer and of halyard.compile. ./dev models runs the rest.
check_pytorch() {
  install_pytorch
  build_tests "$preset"
  run_tests "$preset" --label-regex '^pytorch$'
}

# run_example NAME [ARGUMENT...]
run_example() {
  local folder=$root/build/$preset targets=(drivers/{cuda,local-task,vulkan}/all)
  case $1 in
    rank_sentences) targets+=(halyard_command) ;;
    chat | generate_text)
      install_pytorch
      targets+=(halyard_command halyard_python)
      ;;
    *) wrong_call "example takes chat, rank_sentences or generate_text, and its arguments" ;;
  esac
  install_for_building python3-dev
  install_python_packages test
  configure "$preset" -DHALYARD_BUILD_TESTS=OFF -DHALYARD_BUILD_PYTHON=ON \
    -DPython3_EXECUTABLE="$venv/bin/python"
  build "$preset" --target "${targets[@]}"
  PATH=$folder/bin:$PATH PYTHONPATH=$folder/python \
    exec "$venv/bin/python" -B "$root/examples/models/$1.py" "${@:2}"
}
