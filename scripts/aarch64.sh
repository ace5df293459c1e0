# shellcheck shell=bash
# ./dev aarch64: cross-compiles for 64-bit Arm, and runs the result under qemu-user.
# It is sourced by ./dev, which defines root and say.
: "${root:?}"

# make_arm_sysroot FOLDER PACKAGE...: unpacks Debian's arm64 packages and all that they need there.
# apt gets lists of its own, so the system gains no architecture.
make_arm_sysroot() {
  local sysroot=$1 state=$1/apt package
  if [[ -e $sysroot/complete ]]; then
    return
  fi
  say "unpacking into ${sysroot#"$root/"}: Debian's arm64 ${*:2}"
  mkdir -p "$state"/{lists,archives}/partial "$sysroot/usr/lib"
  ln -sfn usr/lib "$sysroot/lib"
  touch "$state/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
  "${apt[@]}" update >&2
  "${apt[@]}" install --download-only --no-install-recommends "${@:2}" >&2
  for package in "$state"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$sysroot"
  done
  rm -r "$state"
  touch "$sysroot/complete"
}

run_aarch64() {
  local folder=$root/build/aarch64
  local sysroot=$folder/sysroot
  local prefix=$sysroot/usr/local
  local qemu=(qemu-aarch64 -L "$sysroot")
  local cross=(-G Ninja "-DCMAKE_SYSROOT=$sysroot")
  install_packages g++-aarch64-linux-gnu qemu-user cmake ninja-build pkg-config
  make_arm_sysroot "$sysroot" libstdc++6 libhwloc-dev liburing-dev libfmt-dev libcli11-dev \
    nlohmann-json3-dev libgmock-dev libflatbuffers-dev libhwy-dev libxxhash-dev

  cmake -S "$root" -B "$folder/halyard" "${cross[@]}" -DCMAKE_BUILD_TYPE=None -DHALYARD_WERROR=ON \
    --toolchain "$root/cmake/aarch64-linux-gnu.cmake" >&2
  cmake --build "$folder/halyard" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" >&2
  cmake --install "$folder/halyard" --prefix "$prefix" >/dev/null

  say "the suite on local-task"
  "${qemu[@]}" "$prefix/bin/halyard" conform --device=local-task --launcher="${qemu[*]}"

  say "the library of operations beside its reference"
  aarch64-linux-gnu-g++ -std=c++20 -O2 --sysroot="$sysroot" -I "$root/core/include" \
    -I "$root/drivers/local-task" -DHALYARD_LIBRARY_DIR="\"$prefix/lib\"" \
    "$root"/tests/operations/*.cpp -lgtest_main -lgtest -o "$folder/operations_tests"
  "${qemu[@]}" "$folder/operations_tests"

  say "the suite on a new driver"
  cd "$folder" || return
  rm -rf acme
  "${qemu[@]}" "$prefix/bin/halyard" new-driver acme >/dev/null
  cmake -S acme -B acme/build "${cross[@]}" \
    --toolchain "$prefix/lib/cmake/Halyard/aarch64-linux-gnu.cmake" >&2
  cmake --build acme/build >&2
  ctest --test-dir acme/build --verbose
}
