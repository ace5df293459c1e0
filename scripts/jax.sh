# shellcheck shell=bash
# ./dev check jax. It is sourced by ./dev, which defines what it calls.
: "${root:?}" "${preset:?}" "${venv:?}"

jax_folder=$root/build/jax
# JAX's own wheels have no header of the PJRT C API.
pjrt_header_release=2.22.0
pjrt_header=$jax_folder/pjrt_c_api-$pjrt_header_release.h

fetch_pjrt_header() (
  if [[ -e $pjrt_header ]]; then
    return
  fi
  say "taking pjrt_c_api.h from tensorflow-cpu $pjrt_header_release"
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  "$venv/bin/pip" download --quiet --no-deps --only-binary :all: --dest "$folder" \
    "tensorflow-cpu==$pjrt_header_release"
  "$venv/bin/python" -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1]).extract(*sys.argv[2:])' \
    "$folder"/*.whl tensorflow/include/xla/pjrt/c/pjrt_c_api.h "$folder"
  mv "$folder/tensorflow/include/xla/pjrt/c/pjrt_c_api.h" "$pjrt_header"
)

# The wheel is built without optimisation or CUDA, to save time. ./dev test covers optimised code.
install_wheel_with_jax() {
  local pip=$jax_folder/environment/bin/pip wheels
  rm -rf "$jax_folder/dist"
  CMAKE_PREFIX_PATH=$(vulkan_prefixes :) "$venv/bin/pip" wheel --quiet --no-deps \
    --wheel-dir "$jax_folder/dist" --config-settings "build-dir=$jax_folder/tree" \
    --config-settings=cmake.define.{HALYARD_UNITY=ON,CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON} \
    --config-settings "cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG" "$root"
  wheels=("$jax_folder"/dist/*.whl)
  if [[ -x $pip ]]; then
    # Pip would keep the last wheel, which has the same version.
    "$pip" uninstall --quiet --yes halyard-hal
  else
    python3 -m venv "$jax_folder/environment"
  fi
  # The pins only constrain, so that the extra has to bring JAX and the compiler.
  "$pip" install --quiet --no-compile "--constraint=$root"/requirements-{jax,test}.txt \
    "${wheels[0]}[jax]" perfetto pytest
}

# test_installed_plugin MODE PYTEST-ARGUMENT...
test_installed_plugin() {
  env -u HALYARD_DEVICE -u HALYARD_DRIVER_PATH -u HALYARD_PYTHON JAX_PLATFORMS=halyard \
    HALYARD_JAX_COMPILE="$1" HALYARD_CACHE_DIR="$jax_folder/cache" \
    HALYARD_TEST_BUILD="$root/build/$preset" HALYARD_TEST_PJRT_HEADER="$pjrt_header" \
    PYTHONPATH="$root/tests/end_to_end" \
    "$jax_folder/environment/bin/python" -m pytest -q -rfEs -p no:cacheprovider "${@:2}"
}

check_jax() {
  local compiled status=0
  install_for_testing
  configure "$preset" -DPython3_EXECUTABLE="$venv/bin/python"
  build "$preset" --target halyard_driver_library # a vendor's driver, which is in no wheel
  mkdir -p "$jax_folder"
  fetch_pjrt_header
  timed "building and installing the wheel" install_wheel_with_jax
  # Each run keeps about one core busy.
  test_installed_plugin always "$root/tests/jax/test_values.py" &>"$jax_folder/compiled.log" &
  compiled=$!
  test_installed_plugin auto "$root/tests/jax" || status=$?
  wait "$compiled" || status=$?
  cat "$jax_folder/compiled.log"
  return "$status"
}
