# shellcheck shell=bash
# `./dev fuzz`. It is sourced by ./dev, which defines these and the functions that it calls.
: "${root:?}" "${venv:?}"

# run_fuzzer NAME SECONDS
run_fuzzer() {
  local tree=$root/build/fuzz
  [[ -e $root/tests/fuzz/$1.cpp ]] || wrong_call "there is no fuzzer named '$1' in tests/fuzz"
  install_for_testing
  install_packages libclang-rt-19-dev
  configure fuzz -DPython3_EXECUTABLE="$venv/bin/python"
  build fuzz --target "halyard_fuzz_$1"
  mkdir -p "$tree/corpus/$1"
  "$venv/bin/python" -B "$root/tests/fuzz/seeds.py" "$1" "$tree/programs" "$tree/corpus/$1"
  "$tree/bin/halyard_fuzz_$1" "$tree/corpus/$1" -max_total_time="$2" -timeout=20 \
    -artifact_prefix="$tree/$1-" -print_final_stats=1
}
