# shellcheck shell=bash
# What ./dev installs, and how. It is sourced by ./dev, which defines root, venv and say.
: "${root:?}" "${venv:?}"

# These are Debian's and Ubuntu's names. A new package also needs a line in is_installed, unless it
# provides a command of its own name.
install_for_building() {
  install_packages g++ cmake ninja-build pkg-config libhwloc-dev libfmt-dev libcli11-dev \
    nlohmann-json3-dev libvulkan-dev mesa-vulkan-drivers glslang-tools spirv-tools \
    liburing-dev libgtest-dev liblz4-dev libzstd-dev \
    libflatbuffers-dev libhwy-dev libxxhash-dev libopenmpi-dev openmpi-bin "$@"
  install_vulkan_libraries
}

mlir_packages=(mlir-19-tools libmlir-19)
gpu_kit_packages=(libegl1 libxext6 patchelf)
riscv_packages=(gcc-riscv64-linux-gnu libc6-dev-riscv64-cross qemu-user)
opencl_packages=(ocl-icd-opencl-dev pocl-opencl-icd)

install_for_testing() {
  install_for_building vulkan-validationlayers libgmock-dev librapidcheck-dev \
    libseccomp-dev python3-dev python3-venv clang-19 dpkg-dev file "${riscv_packages[@]}" "${mlir_packages[@]}" \
    "${gpu_kit_packages[@]}" "${opencl_packages[@]}"
  install_python_packages test
  install_python_packages jax
  install_vulkan_implementations
}

# The peers that rows are measured beside.
install_for_benchmarks() {
  install_for_building fio time valgrind python3-dev "${mlir_packages[@]}" "${riscv_packages[@]}"
  install_python_packages test
  install_python_packages jax
}

# Looks for what a package provides, so that the answer is right on any distribution.
is_installed() {
  local vulkan=/usr/share/vulkan
  case $1 in
    chromium-common) [[ -e /usr/lib/chromium/vk_swiftshader_icd.json ]] ;;
    dpkg-dev) command -v dpkg-shlibdeps ;;
    g++-aarch64-linux-gnu) command -v aarch64-linux-gnu-g++ ;;
    gcc-riscv64-linux-gnu) command -v riscv64-linux-gnu-gcc ;;
    glslang-tools) command -v glslangValidator ;;
    libc6-dev-riscv64-cross) riscv64-linux-gnu-gcc -E - <<<'#include <pthread.h>' ;;
    libclang-rt-19-dev) compgen -G "$(clang-19 -print-resource-dir)/lib/*/libclang_rt.fuzzer*" ;;
    libcli11-dev) pkg-config --exists CLI11 ;;
    libegl1) /sbin/ldconfig -p | grep libEGL.so.1 ;;
    libflatbuffers-dev) pkg-config --exists flatbuffers ;;
    libfmt-dev) pkg-config --exists fmt ;;
    libgmock-dev) pkg-config --exists gmock ;;
    libgtest-dev) pkg-config --exists gtest ;;
    libhwloc-dev) pkg-config --exists hwloc ;;
    libhwy-dev) pkg-config --exists libhwy ;;
    liblz4-dev) pkg-config --exists liblz4 ;;
    libmlir-19) compgen -G '/usr/lib/llvm-19/lib/libmlir_async_runtime.so*' ;;
    libopenmpi-dev) command -v mpicc ;;
    librapidcheck-dev) g++ -E -x c++ - <<<'#include <rapidcheck/Seq.h>' ;;
    libseccomp-dev) pkg-config --exists libseccomp ;;
    liburing-dev) pkg-config --exists liburing ;;
    libvulkan-dev) pkg-config --exists vulkan ;;
    libxext6) /sbin/ldconfig -p | grep libXext.so.6 ;;
    libxxhash-dev) pkg-config --exists libxxhash ;;
    libzstd-dev) pkg-config --exists libzstd ;;
    mesa-vulkan-drivers) compgen -G "$vulkan/icd.d/lvp_icd*.json" ;;
    mlir-19-tools) command -v mlir-cpu-runner-19 ;;
    ninja-build) command -v ninja ;;
    nlohmann-json3-dev) pkg-config --exists nlohmann_json ;;
    ocl-icd-opencl-dev) pkg-config --exists OpenCL ;;
    openmpi-bin) command -v mpirun ;;
    pocl-opencl-icd) [[ -e /etc/OpenCL/vendors/pocl.icd ]] ;;
    python3-dev) [[ -e $(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h ]] ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    qemu-user) command -v qemu-aarch64 ;;
    spirv-tools) pkg-config --exists SPIRV-Tools ;;
    time) [[ -x /usr/bin/time ]] ;;
    vulkan-validationlayers) [[ -e $vulkan/explicit_layer.d/VkLayer_khronos_validation.json ]] ;;
    *) command -v "$1" ;;
  esac &>/dev/null
}

install_packages() {
  local package missing=() as_root=()
  for package; do
    is_installed "$package" || missing+=("$package")
  done
  if ((${#missing[@]} == 0)); then
    return
  fi
  if ! command -v apt-get >/dev/null; then
    # Some are optional, so the build may still get somewhere.
    say "these are missing; install your system's equivalents of Debian's ${missing[*]}"
    return
  fi
  if ((EUID != 0)); then
    as_root=(sudo)
  fi
  say "installing with apt: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

install_python_environment() {
  if [[ ! -x $venv/bin/pip ]]; then
    install_packages python3-venv
    python3 -m venv "$venv"
  fi
}

# install_python_packages NAME: those of requirements-NAME.txt, unless it is unchanged since.
install_python_packages() {
  local file=requirements-$1.txt
  if cmp -s "$root/$file" "$venv/$file"; then
    return
  fi
  install_python_environment
  say "installing into ${venv#"$root/"}: $(paste -sd ' ' "$root/$file")"
  "$venv/bin/pip" install --quiet --requirement "$root/$file"
  cp "$root/$file" "$venv/$file"
}

# install_conda_package FOLDER PACKAGE [COMPANION...]
install_conda_package() {
  if [[ -e $1/complete ]]; then
    return
  fi
  if ! command -v micromamba >/dev/null; then
    say "installing conda-forge's $2 needs micromamba: get it from your package manager," \
      "or as 'Micromamba Installation' in Mamba's manual describes, and put it on PATH"
    exit 1
  fi
  say "installing into ${1#"$root/"}: conda-forge's $2"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}"
  touch "$1/complete"
}
