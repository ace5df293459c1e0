# shellcheck shell=bash
# Builds the Python package as users get it, and tries it. It is sourced by ./dev.
: "${root:?}" "${venv:?}"

# try_install PIP-REQUIREMENT [TRIAL-ARGUMENT...]: in a new environment outside the checkout.
try_install() (
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  cd "$folder" || exit
  "$venv/bin/iree-compile" "$root/examples/programs/scale.mlir" -o scale.vmfb \
    --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu \
    --iree-llvmcpu-target-cpu=host
  glslangValidator --quiet -V "$root/examples/kernels/saxpy.comp" -o saxpy.spv
  python3 -m venv environment
  environment/bin/pip install --quiet "$1"
  environment/bin/halyard devices
  environment/bin/python -I "$root/tests/python/package/trial.py" scale.vmfb saxpy.spv --install \
    "${@:2}"
)

# make_wheel [--from-git]
make_wheel() {
  local plain=$root/build/wheel/plain repaired=$root/build/dist wheels
  install_for_building python3-dev
  install_python_packages test
  install_python_packages wheel
  if (($#)); then
    try_install "git+file://$root"
    return
  fi
  rm -rf "$plain" "$repaired"
  CMAKE_PREFIX_PATH=$(vulkan_prefixes :) "$venv/bin/pip" wheel --quiet --no-deps --wheel-dir "$plain" \
    --config-settings "build-dir=$root/build/wheel" "$root"
  # For the patchelf of requirements-wheel.txt, since auditwheel may refuse the system's.
  PATH=$venv/bin:$PATH auditwheel repair --wheel-dir "$repaired" "$plain"/*.whl >&2
  wheels=("$repaired"/*.whl)
  try_install "${wheels[0]}" --repaired
  say "made and tried ${wheels[0]#"$root/"}"
}
