#!/usr/bin/env bash
# pack.sh BUILD FOLDER: packs a finished build as FOLDER/halyard-gpu-kit, and as an archive of it.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C
unset LD_LIBRARY_PATH

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
source "$here/libraries.sh"

name=halyard-gpu-kit
limit_mib=60
glibc='^(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt|util)\.so\..*)$'
# NVIDIA's Vulkan driver needs these even with no display, and a server often lacks them.
spares=(libEGL.so.1 libX11.so.6 libXext.so.6)

fail() {
  echo "gpu-kit: $*" >&2
  exit 1
}

elf_files() {
  find "$kit" -type f \( -path "$kit/bin/*" -o -name '*.so' -o -name '*.so.*' \) \
    ! -path "$kit/lib/spare/*"
}

# Prints the paths of what the files need, apart from glibc and the kit's own.
dependencies() {
  local needed arrow path
  ldd "$@" | while read -r needed arrow path; do
    if [[ $arrow != '=>' || ${needed##*/} =~ $glibc || $needed == libhalyard* ]]; then
      continue
    fi
    [[ $path != 'not found' ]] || fail "$needed is needed, and this machine lacks it"
    echo "${path% (*}"
  done | sort -u
}

copy_halyard() {
  cmake --install "$build" --prefix "$kit" >/dev/null
  rm -rf "$kit/include" "$kit"/lib*/{cmake,pkgconfig}
  # The kit has no compiler.
  rm -r "$kit"/lib*/halyard/{python,trial}
  # MPI needs its launcher and its own plugins, which cannot travel.
  rm -f "$kit"/lib*/libhalyard_provider_mpi.so
  cp "$build"/bin/halyard_{bench,copy_soak,demo} "$kit/bin"
  mkdir "$kit/kernels" "$kit/programs"
  cp "$build"/programs/kit_{cuda,vulkan}.vmfb "$here"/program.{flags,mlir} "$kit/programs"
  cp "$build"/programs/kit_f16_* "$here/f16.mlir" "$kit/programs"
  cp "$build"/kernels/{bench_kernels,matmul,saxpy}.* "$kit/kernels"
}

# Each keeps its version in its name, for choose_libraries.
bundle_libraries() {
  local files paths path real
  mapfile -t files < <(elf_files)
  # The Vulkan plugin opens the loader at run time, but the benchmarks link it.
  paths=$(dependencies "${files[@]}")
  mkdir -p "$kit/lib/bundled"
  while read -r path; do
    real=$(realpath "$path")
    install -m 644 "$real" "$kit/lib/bundled"
    if [[ ${real##*/} != "${path##*/}" ]]; then
      ln -s "${real##*/}" "$kit/lib/bundled/${path##*/}"
    fi
  done <<<"$paths"
}

bundle_spares() {
  local spare path found=() paths
  for spare in "${spares[@]}"; do
    path=$(system_library "$spare")
    [[ $path ]] || fail "$spare is needed, and this machine lacks it"
    found+=("$path")
  done
  paths=$(dependencies "${found[@]}")
  mkdir "$kit/lib/spare"
  printf '%s\n' "${found[@]}" "$paths" | while read -r path; do
    install -m 644 "$path" "$kit/lib/spare"
  done
}

# A search path covers only the file that holds it, so every file gets one.
set_search_paths() {
  local core file
  core=$(dirname "$kit"/lib*/libhalyard.so)
  elf_files | while read -r file; do
    patchelf --set-rpath "$(realpath --relative-to="${file%/*}" "$core" "$kit/lib/bundled" |
      sed "s|^|\$ORIGIN/|" | paste -sd :)" "$file"
  done
}

describe_build() {
  local commit toolkit='no CUDA toolkit' oldest
  commit=$(git -C "$here" describe --always --dirty 2>/dev/null || echo unknown)
  if [[ -e $kit/kernels/saxpy.ptx ]]; then
    toolkit=$(sed -n 's|^// Cuda compilation tools, release \([0-9.]*\),.*|CUDA \1|p' \
      "$kit/kernels/saxpy.ptx")
  fi
  oldest=$({ elf_files && printf '%s\n' "$kit"/lib/spare/*; } | xargs -d '\n' objdump -p |
    sed -n 's/.* GLIBC_\([0-9.]*\)$/\1/p' | sort --version-sort | tail -n 1)
  echo "from commit $commit with $toolkit, for $(uname -m) and glibc $oldest or later"
}

if (($# != 2)); then
  echo "usage: pack.sh BUILD FOLDER" >&2
  exit 2
fi
build=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
for program in bin/halyard{,_bench,_copy_soak,_demo} programs/kit_{cuda,vulkan}.vmfb; do
  [[ -e $build/$program ]] || fail "$build has no $program; run ./dev gpu-kit"
done

# An earlier kit stays until the new one is whole.
scratch=$(mktemp -d "$folder/.$name.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
kit=$scratch/$name
copy_halyard
bundle_libraries
bundle_spares
set_search_paths
install -m 755 "$here/run.sh" "$kit/run"
install -m 644 "$here/libraries.sh" "$kit"
describe_build >"$kit/built.txt"

size_mib=$(du -s --apparent-size --block-size=1M "$kit" | cut -f 1)
((size_mib < limit_mib)) || fail "the kit takes $size_mib MiB, and has to stay under $limit_mib"
tar -C "$scratch" --owner=0 --group=0 -czf "$kit.tar.gz" "$name"
rm -rf "${folder:?}/$name"
mv "$kit" "$kit.tar.gz" "$folder"
echo "Packed $size_mib MiB, built $(<"$folder/$name/built.txt"):"
printf '  %s\n' "$folder/$name"{,.tar.gz}
