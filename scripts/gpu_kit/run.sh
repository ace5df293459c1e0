#!/usr/bin/env bash
# Tests and measures Halyard on this machine's GPU, and writes a report. It is `run` in the GPU kit.
set -euo pipefail

kit=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
source "$kit/libraries.sh"

all_drivers=(cuda vulkan)
all_steps=(kernel program f16 conform bench copy demo)
drivers=()
steps=()
output=gpu-report
time_limit=540
driver_root=/usr/local/nvidia
conform_flags=()
bench_flags=()
copy_rounds=
f16_program=

summary=()
failures=0
hardware=()

usage() {
  cat <<EOF
usage: run [FLAG...]

  --output=FOLDER          where report.txt and the JSON results go ($output)
  --driver=NAME            only these of: ${all_drivers[*]}; each must then have a device
  --step=NAME              only these of: ${all_steps[*]}
  --conform_filter=FILTER  only these conformance cases
  --bench_filter=TEXT      only the benchmarks whose name contains this
  --copy_rounds=N          for the step copy (a million on a GPU, and otherwise 1000)
  --f16_program=FILE       programs/f16.mlir, compiled for a target that the kit lacks
  --time_limit=SECONDS     for the whole run ($time_limit)
  --driver_root=FOLDER     where a container mounts NVIDIA's driver ($driver_root)
EOF
}

wrong_call() {
  echo "run: $*" >&2
  usage >&2
  exit 2
}

# is_among WORD WORD...
is_among() {
  local word
  for word in "${@:2}"; do
    if [[ $word == "$1" ]]; then
      return 0
    fi
  done
  return 1
}

read_flags() {
  local argument flag value
  for argument; do
    flag=${argument%%=*}
    value=${argument#*=}
    if [[ $argument == -h || $argument == --help ]]; then
      usage
      exit
    fi
    [[ $argument == --*=?* ]] || wrong_call "'$argument' is not of the form --flag=value"
    case ${flag//-/_} in
      __output) output=$value ;;
      __driver)
        is_among "$value" "${all_drivers[@]}" || wrong_call "the kit has no driver '$value'"
        drivers+=("$value")
        ;;
      __step)
        is_among "$value" "${all_steps[@]}" || wrong_call "there is no step '$value'"
        steps+=("$value")
        ;;
      __conform_filter) conform_flags=("--filter=$value") ;;
      __bench_filter) bench_flags=("--filter=$value") ;;
      __copy_rounds)
        [[ $value =~ ^[1-9][0-9]{0,11}$ ]] || wrong_call "'$value' is not a whole number of rounds"
        copy_rounds=$value
        ;;
      __f16_program)
        [[ -f $value ]] || wrong_call "there is no file '$value'"
        f16_program=$value
        ;;
      __time_limit)
        [[ $value =~ ^[1-9][0-9]{0,8}$ ]] || wrong_call "'$value' is not a whole number of seconds"
        time_limit=$value
        ;;
      __driver_root) driver_root=$value ;;
      *) wrong_call "there is no flag '$flag'" ;;
    esac
  done
}

set_environment() {
  mkdir "$scratch/libraries"
  choose_libraries "$kit" "$scratch/libraries"
  export LD_LIBRARY_PATH=$scratch/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  # The machine's plugins are for its own hwloc, and its drivers are not the ones under test.
  export HWLOC_PLUGINS_PATH=$scratch/none
  unset HALYARD_DRIVER_PATH
  if [[ -d $driver_root ]]; then
    export PATH=$driver_root/bin:$PATH
    LD_LIBRARY_PATH+=:$driver_root/lib64
    export XDG_DATA_DIRS=${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:$driver_root/share
    local vendors=${__EGL_VENDOR_LIBRARY_DIRS:-/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d}
    export __EGL_VENDOR_LIBRARY_DIRS=$vendors:$driver_root/share/glvnd/egl_vendor.d
  fi
}

# The report grows as the run goes, so one that is cut short still leaves its start.
record() {
  tee -a "$output/report.txt"
}

note() {
  summary+=("$(printf '%-16s %s' "$1" "$2")")
}

note_failure() {
  note "$1" "FAILED: $2"
  failures=$((failures + 1))
}

# attempt TITLE COMMAND...: leaves what it printed in $printed, and notes a failure.
attempt() {
  local left=$((time_limit - SECONDS)) status=0
  # A step that hangs leaves half of the time to those after it.
  local allowed=$((steps_left > 1 ? left / 2 : left))
  steps_left=$((steps_left - 1))
  printf '\n== %s ==\n' "$1" | record
  : >"$printed"
  if ((allowed < 1)); then
    note_failure "$1" "no time was left for it; raise --time_limit"
    return 1
  fi
  # In the background, so that a signal to this script is handled at once.
  timeout --kill-after=5 "$allowed" "${@:2}" </dev/null &>"$printed" &
  child=$!
  wait "$child" || status=$?
  child=
  record <"$printed"
  case $status in
    0) return 0 ;;
    124) note_failure "$1" "stopped after $allowed s; it hung, or needs a higher --time_limit" ;;
    *) note_failure "$1" "exit status $status: $(tail -n 1 "$printed")" ;;
  esac
  return 1
}

describe_machine() {
  local library
  echo "Halyard's GPU kit, built $(<"$kit/built.txt")"
  echo "Run at $(date -u '+%F %T UTC') on $(uname -srm), with $(nproc) CPUs:" \
    "$(sed -n '/^model name/{s/.*: //p;q}' /proc/cpuinfo)"
  echo "nvidia-smi lists: ${nvidia_cards:-nothing}"
  for library in "$scratch"/libraries/*; do
    if [[ -e $library ]]; then
      echo "For the GPU's driver: $(realpath "$library")"
    fi
  done
}

# listed DRIVER SED-PATTERN: the rest of the first such line under the driver in `halyard devices`.
listed() {
  sed -n "/^$1\(:\|$\)/,/^$/s|^ *$2||p" "$scratch/devices" | sed -n 1p
}

# Notes what the driver's first device is, and fails if it has none.
identify() {
  local name reason
  name=$(listed "$1" "$1://0: ")
  if [[ ! $name ]]; then
    reason=$(listed "$1" 'passed over: ')
    if [[ ! $(listed "$1" 'file: ') ]]; then
      reason='the kit was built without this driver'
    fi
    if is_among "$1" "${drivers[@]}" || [[ $1 == cuda && $nvidia_cards ]]; then
      note_failure "$1" "a device is expected, and is absent: ${reason:-no devices}"
    else
      note "$1" "ABSENT: ${reason:-no devices}"
    fi
    return 1
  fi
  if [[ $name == *'test double'* ]]; then
    note "$1" "$name: A TEST DOUBLE, not a GPU"
  elif [[ $(listed "$1" 'kind  *') == cpu ]]; then
    note "$1" "$name: SOFTWARE, not a GPU, so its figures are the CPU's"
  else
    note "$1" "$name"
    hardware+=("$1 on $name")
  fi
}

step_kernel() {
  local kernel=("--executable=$kit/kernels/saxpy.spv")
  if [[ $1 == cuda ]]; then
    kernel=("--executable=$kit/kernels/saxpy.fatbin" --workgroup_size=64)
  fi
  # The log names the version of the GPU's driver.
  if attempt "$1 kernel" env HALYARD_LOG=info "$kit/bin/halyard" dispatch "--device=$1" \
    "${kernel[@]}" --workgroups=1 --constant=f32=2 --constant=i32=3 --input=3xf32=1,2,3 \
    --input=3xf32=10,20,30 --result=3xf32 --expected_output=3xf32=12,24,36; then
    note "$1 kernel" "passed on $(sed -n 's/.*using device [0-9]*, //p' "$printed")"
  fi
}

step_program() {
  if attempt "$1 program" "$kit/bin/halyard" run "--device=$1" \
    "--module=$kit/programs/kit_$1.vmfb" "--flagfile=$kit/programs/program.flags"; then
    note "$1 program" passed
  fi
}

# Prints the compiler's flags that Halyard advises when it refuses a program for another driver.
advised_flags() {
  { timeout 60 "$kit/bin/halyard" run --device=vulkan "--module=$kit/programs/kit_cuda.vmfb" \
    "--flagfile=$kit/programs/program.flags" </dev/null 2>&1 || true; } |
    sed -n 's/.*\(--iree-hal-target-device=\)/\1/p'
}

step_f16() {
  local stem=$kit/programs/kit_f16 program=$f16_program which="from $f16_program" flags
  if [[ ! $program ]]; then
    flags=$(advised_flags)
    if [[ $flags =~ --iree-vulkan-target=([a-z0-9_]+) ]]; then
      program=${stem}_${BASH_REMATCH[1]}.vmfb
      which="for the target ${BASH_REMATCH[1]}"
    fi
    if [[ ! -e $program ]]; then
      steps_left=$((steps_left - 1))
      printf '\n== %s ==\n%s\n' "$1 f16" "Halyard advises $flags" | record
      note "$1 f16" "NOT RUN: the kit lacks this device's target; see --f16_program"
      return
    fi
  fi
  if attempt "$1 f16" "$kit/bin/halyard" run "--device=$1" "--module=$program" \
    "--input=@${stem}_left.npy" "--input=@${stem}_right.npy" \
    "--expected_output=@${stem}_product.npy"; then
    note "$1 f16" "passed $which"
  fi
}

step_copy() {
  local rounds=1000
  if is_among "$1" "${hardware[@]%% *}"; then
    rounds=1000000
  fi
  if attempt "$1 copy" "$kit/bin/halyard_copy_soak" "$1" "${copy_rounds:-$rounds}"; then
    note "$1 copy" "$(tail -n 1 "$printed")"
  fi
}

step_conform() {
  local counts
  if attempt "$1 conform" "$kit/bin/halyard" conform "--device=$1" "${conform_flags[@]}" \
    "--json=$output/conform-$1.json"; then
    counts=$(grep -E '^[0-9]+ passed, ' "$printed" || true)
    if [[ $counts == [1-9]* ]]; then
      note "$1 conform" "$counts"
    else
      note_failure "$1 conform" "no case passed: $counts"
    fi
  fi
}

count_rows() {
  grep -c "×  $1$" "$printed" || true
}

step_bench() {
  local -A in_names=([cuda]=CUDA [vulkan]=Vulkan)
  if attempt "$1 bench" "$kit/bin/halyard_bench" "--filter=${in_names[$1]}" "${bench_flags[@]}" \
    "--json=$output/bench-$1.json"; then
    note "$1 bench" \
      "targets: $(count_rows met) met, $(count_rows MISSED) missed, $(count_rows skipped) skipped"
  fi
}

step_demo() {
  if attempt demo "$kit/bin/halyard_demo"; then
    note demo passed
  fi
}

# Each line of the plan is a step and, except for the demo, its driver.
plan=()
make_plan() {
  local driver step
  for driver in "${all_drivers[@]}"; do
    if is_among "$driver" "${drivers[@]-$driver}" && identify "$driver"; then
      found_device=true
      for step in kernel program f16 conform bench copy; do
        if is_among "$step" "${steps[@]-$step}" && [[ "$step $driver" != 'f16 cuda' ]]; then
          plan+=("$step $driver")
        fi
      done
    fi
  done
  if $found_device && is_among demo "${steps[@]-demo}"; then
    plan+=(demo)
  fi
}

conclude() {
  printf '\n== summary ==\n'
  printf '%s\n' "${summary[@]}"
  if [[ $nvidia_cards ]]; then
    printf '%-16s %s\n' nvidia-smi "$nvidia_cards"
  fi
  echo
  if ((${#hardware[@]})); then
    printf 'Hardware: %s.\n' "${hardware[@]}"
  else
    echo "No GPU was tested."
  fi
  if ((${#plan[@]} == 0)); then
    echo "FAILED: nothing ran."
  elif ((failures)); then
    echo "FAILED: see the $failures marked above."
  else
    echo "Passed, in $SECONDS s."
  fi
}

clean_up() {
  if [[ $child ]]; then
    kill "$child" 2>/dev/null || true
  fi
  rm -rf "$scratch"
}

read_flags "$@"
mkdir -p -- "$output"
output=$(realpath -- "$output")
rm -f "$output"/{conform,bench}-{cuda,vulkan}.json
: >"$output/report.txt"
scratch=$(mktemp -d)
printed=$scratch/printed
child=
trap clean_up EXIT

set_environment
nvidia_cards=$(timeout 30 nvidia-smi --query-gpu=name,driver_version --format=csv,noheader \
  2>/dev/null | sed 's/, /, driver /' | paste -sd ';') || nvidia_cards=
describe_machine | record

found_device=false
steps_left=1
if attempt devices "$kit/bin/halyard" devices; then
  cp "$printed" "$scratch/devices"
  make_plan
fi
steps_left=${#plan[@]}
for entry in "${plan[@]}"; do
  read -r step driver <<<"$entry"
  "step_$step" "$driver"
done
conclude | record
((${#plan[@]} > 0 && failures == 0))
