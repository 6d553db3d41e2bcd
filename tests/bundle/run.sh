#!/usr/bin/env bash
# No -u: before version 4.4, bash takes an empty array for an unset one.
set -o pipefail

usage() {
  cat <<'END'
Usage: run.sh [--quick] [--seconds N] [--report FILE] [--python PROGRAM]

Tests and measures arrayd's CUDA back end on the first GPU that CUDA_VISIBLE_DEVICES lets it see.
Needs the NVIDIA driver, and the CUDA Toolkit on the library path, under $CUDA_HOME or under
/usr/local/cuda. Exits with 0 only if no stage fails.

  --quick           Run a sample of the tests.
  --seconds N       End within this time, by failing a stage that overruns its share (480).
  --report FILE     Where to write the report (gpu-report.txt).
  --python PROGRAM  The Python for the workloads and the exchange, with NumPy and perhaps CuPy and
                    PyTorch (the first on the PATH that suits).
END
}

bundle=$(dirname "$(readlink -f "$0")")
bin=$bundle/bin
quick=false
seconds=480
report=gpu-report.txt
pythons=(python3 python python3.12)
while (($#)); do
  case $1 in
    --quick) quick=true ;;
    --seconds) seconds=${2:-} && shift ;;
    --report) report=${2:-} && shift ;;
    --python) pythons=("${2:-}") && shift ;;
    --help) usage && exit 0 ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done
if [[ ! $seconds =~ ^[1-9][0-9]*$ || -z $report ]]; then usage >&2 && exit 2; fi
: >"$report" || exit 2

work=$(mktemp -d) || exit 2
trap 'rm -rf "$work"' EXIT
export ARRAYD_TEST_DEVICE=cuda:0
export ARRAYD_TEST_KERNEL_CACHE=${ARRAYD_TEST_KERNEL_CACHE:-$work/kernels}
# Every kernel family with both widths of index, and the transfers.
sample_of_tuned='Tiles.*:WideIndices.Work*:Packets/*/float32'
sample_of_device='Device.Allocations*:Stream.Await*:Stream.Copies*:Kernel.AProduct*'
sample_of_routines='*.GatherCopies*:*.ScatterLeaves*:Nonzero.*:Scan.Carries*:Matmul.Sizes*'
sample_of_routines+=':*.Sorts*Stably/float32:Bincount.Counts*:Compress.Takes*'
quick_sample_of_tuned='Tiles.MayBe*:Packets.Carry*'

# What starts a program: nothing, or the bundle's own loader where this machine's glibc is too old.
loader=()
glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null)
if ! printf '%s\n' "$(<"$bundle/glibc/version")" "$glibc" | sort --check=quiet --version-sort; then
  loader=("$bundle"/glibc/ld-linux* --library-path "$bundle/glibc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
  glibc="the bundle's $(<"$bundle/glibc/version") in place of ${glibc:-another C library}"
fi

verdicts=()
failed=0

say() { printf '%s\n' "$@" | tee -a "$report"; }

# limited COMMAND...: stops it at the stage's deadline.
limited() {
  local left=$((deadline - SECONDS))
  ((left > 0)) || return 124
  timeout --kill-after=2 "$left" "$@"
}

# stage NAME PERCENT FUNCTION: runs it until that share of the whole time has gone.
stage() {
  deadline=$((seconds * $2 / 100))
  local started=$SECONDS verdict
  say "" "== $1"
  "$3" 2>&1 | tee -a "$report"
  case ${PIPESTATUS[0]} in
    0) verdict=passed ;;
    77) verdict=skipped ;;
    124 | 137) verdict="FAILED (out of time)" ;;
    *) verdict=FAILED ;;
  esac
  [[ $verdict != FAILED* ]] || failed=1
  verdicts+=("$1: $verdict, $((SECONDS - started)) s")
}

# some_passed LOG...: GoogleTest also succeeds when it runs nothing, or skips everything.
some_passed() {
  grep -q '^\[  PASSED  \] [1-9]' "$@" && return
  echo "No test passed."
  return 1
}

# names_tests PROGRAM FILTER: whether every pattern of the filter matches a test.
names_tests() {
  local patterns pattern listing
  IFS=: read -ra patterns <<<"$2"
  for pattern in "${patterns[@]}"; do
    listing=$(limited "${loader[@]}" "$bin/$1" --gtest_list_tests --gtest_filter="$pattern") || return
    if [[ $listing != *$'\n  '* ]]; then
      echo "No test of $1 matches $pattern."
      return 1
    fi
  done
}

# sharded PROGRAM FILTER: compiling kernels is most of a suite's work, so it uses several cores.
sharded() {
  local shards shard status=0 jobs=()
  shards=$(($(nproc) < 4 ? $(nproc) : 4))
  for ((shard = 0; shard < shards; ++shard)); do
    limited env GTEST_TOTAL_SHARDS=$shards GTEST_SHARD_INDEX=$shard \
      "${loader[@]}" "$bin/$1" --gtest_brief=1 --gtest_filter="$2" >"$work/$shard.log" 2>&1 &
    jobs+=($!)
  done
  for ((shard = 0; shard < shards; ++shard)); do
    wait "${jobs[shard]}" || status=$?
    echo "-- $1, part $((shard + 1)) of $shards"
    cat "$work/$shard.log"
  done
  ((status == 0)) || return $status
  some_passed "$work"/[0-9].log
}

device_suites() {
  local status=0 device='*' tuned='*'
  if $quick; then device=$sample_of_device tuned=$quick_sample_of_tuned; fi
  names_tests cuda_tuned_test "$sample_of_tuned:$quick_sample_of_tuned" || status=$?
  names_tests device_test "$sample_of_device:$sample_of_routines" || status=$?
  # The tuned kernels go first, since a GPU has most to say about them and time may run out.
  sharded cuda_tuned_test "$tuned" || status=$?
  sharded device_test "$device" || status=$?
  return $status
}

sanitizer_pass() {
  local sanitizer status=0 run tool program filter tuned=$sample_of_tuned
  local routines=({memcheck,racecheck}" device_test $sample_of_routines")
  if $quick; then tuned=$quick_sample_of_tuned routines=(); fi
  sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:/usr/local/cuda/bin \
    command -v compute-sanitizer)
  if [[ -z $sanitizer ]]; then
    echo "compute-sanitizer is not on the PATH or in the CUDA Toolkit."
    return 77
  fi
  if [[ ${ARRAYD_TEST_STAND_IN:-} == 1 ]]; then
    echo "compute-sanitizer needs a real driver."
    return 77
  fi
  for run in {memcheck,racecheck,synccheck,initcheck}" cuda_tuned_test $tuned" \
    "memcheck device_test $sample_of_device" "${routines[@]}"; do
    read -r tool program filter <<<"$run"
    echo "-- $tool of $program"
    limited "$sanitizer" --tool "$tool" --error-exitcode 1 \
      "${loader[@]}" "$bin/$program" --gtest_brief=1 --gtest_filter="$filter" 2>&1 |
      tee "$work/sanitizer.log" && some_passed "$work/sanitizer.log" || status=$?
  done
  return $status
}

benchmark() { limited "${loader[@]}" "$bin/cuda_benchmark"; }

# suits PYTHON MODULE: whether the module is for its version, and it has a recent NumPy. This does
# not import the module, since a module that fails to load must fail the stage.
suits() {
  limited "$1" - "$2" 2>/dev/null <<'END'
import sys, sysconfig, numpy
same_version = sys.argv[1].endswith(sysconfig.get_config_var("EXT_SUFFIX"))
sys.exit(not same_version or numpy.lib.NumpyVersion(numpy.__version__) < "2.2.0")
END
}

# in_python SCRIPT ARGUMENT...: runs a script of the bundle's, which starts a private daemon.
in_python() {
  local python module
  module=$(printf %s "$bundle"/python/arrayd/_core.*.so)
  if [[ ! -f $module ]]; then
    echo "This bundle was built without the Python client."
    return 77
  fi
  if ((${#loader[@]})); then
    echo "This machine's Python cannot load the client, which needs $(<"$bundle/glibc/version")."
    return 77
  fi
  for python in "${pythons[@]}"; do
    suits "$python" "$module" || { (($? == 124)) && return 124 || continue; }
    mkdir -p "$work/state" "$ARRAYD_TEST_KERNEL_CACHE"
    ln -sfn "$(readlink -f "$ARRAYD_TEST_KERNEL_CACHE")" "$work/state/kernels"
    PATH=$bin:$PATH PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1 \
      limited "$python" "$bundle/python/$1" "${@:2}" -- \
      --device "$ARRAYD_TEST_DEVICE" --state-dir "$work/state"
    return
  done
  echo "None of these is a Python for ${module##*/} with NumPy 2.2 or newer: ${pythons[*]}"
  return 77
}

workloads() {
  local sample=()
  if $quick; then sample=(--quick); fi
  in_python time_workloads.py "${sample[@]}"
}

exchange() { in_python check_exchange.py; }

say "arrayd's CUDA back end, $(date -u '+%Y-%m-%d %H:%M UTC'), $(uname -srm), $glibc"
deadline=$((seconds / 20))
say "$(limited nvidia-smi --query-gpu=name,driver_version,memory.total --format=csv 2>/dev/null ||
  echo "nvidia-smi describes no GPU.")"

stage "benchmark" 25 benchmark
stage "workloads" 50 workloads
stage "exchange" 60 exchange
stage "device suites" 80 device_suites
stage "compute-sanitizer" 98 sanitizer_pass

say "" "== Summary" "${verdicts[@]}"
if $quick; then say "Only a sample of the tests was run."; fi
echo "The report is in $report"
exit $failed
