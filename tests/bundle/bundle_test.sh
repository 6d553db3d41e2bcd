#!/usr/bin/env bash
# Usage: bundle_test.sh BUNDLE [--any-size] [--python PROGRAM], with the driver stand-in on the
# library path. PROGRAM is the Python that the bundle's client was built for, if it has one.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp -r "$1" "$folder/moved here"
bundle="$folder/moved here"
cd "$folder"
python=''
if [[ ${2:-} == --python ]]; then python=$3; fi

fail() {
  echo "FAILED: $1" >&2
  exit 1
}
reports() { grep -Eq -- "$1" gpu-report.txt || fail "the report lacks '$1'"; }
quick_run() { "$bundle/run.sh" --quick --python no-such-python "$@"; }

[[ ${2:-} == --any-size ]] || (($(du -sm "$bundle" | cut -f1) < 50)) || fail "it takes 50 MiB or more"
if find "$bundle" -type l -o -name 'libcuda.*' | grep .; then fail "it holds a link or a driver"; fi
for program in "$bundle"/bin/* ${python:+"$bundle"/python/arrayd/_core.*.so}; do
  if ldd "$program" | grep -F '=>' | grep -Fv "$bundle/" | grep -Ev '\slib(c|m|mvec|dl|rt|pthread)\.so'; then
    fail "$program needs more than glibc from the machine"
  fi
done

quick_run --python "$python" || fail "a sound device did not pass"
reports '^benchmark: passed'
reports '^device suites: passed'
reports '^compute-sanitizer: skipped'
reports 'PASSED +\] [1-9]'
reports '^transposed_add +right'
reports '^argsort_float64 +right'
if grep -E 'GB/s|elements/s|of a copy|right .* ms|Geometric' gpu-report.txt; then
  fail "a simulated speed is reported"
fi
if [[ -n $python ]]; then
  reports '^workloads: passed'
  reports '^dense_layer +arrayd right'
  reports '^exchange: passed'
  reports '^Exchange with the driver API: right'
fi

# The real tool needs a real driver. This one runs the program, and then reports a race.
mkdir tools
cat >tools/compute-sanitizer <<'END'
#!/bin/bash
"${@:5}" && [[ $2 != racecheck ]]
END
chmod +x tools/compute-sanitizer
if ARRAYD_TEST_STAND_IN='' PATH=$folder/tools:$PATH quick_run >/dev/null; then
  fail "a race passed"
fi
reports '^workloads: skipped'
reports '^device suites: passed'
reports '^compute-sanitizer: FAILED'
reports '^-- initcheck of cuda_tuned_test'

# On a machine with an older glibc, no part of that is mixed with the bundle's.
mkdir old loads
printf '#!/bin/sh\necho glibc 2.9\n' >old/getconf
chmod +x old/getconf
LD_DEBUG=libs LD_DEBUG_OUTPUT=$folder/loads/of PATH=$folder/old:$PATH "$bundle/run.sh" --quick \
  --python "$python" >/dev/null || fail "the bundle's own glibc did not pass"
reports '^workloads: skipped'
reports "the bundle's glibc .* in place of glibc 2.9"
mapfile -t gpu_users < <(grep -l 'calling init: .*/libcuda\.so' loads/*)
((${#gpu_users[@]})) || fail "no program was seen to load the driver"
for loads in "${gpu_users[@]}"; do
  # A process's earlier programs, such as env, come before the last loader's start.
  if tac "$loads" | sed '/calling init: .*ld-linux/q' | grep -F 'calling init: ' |
    grep -Fv "$bundle/glibc/" | grep -E '/(ld-linux.*|lib(c|m|mvec|dl|rt|pthread)\.so.*)$'; then
    fail "a part of the machine's glibc was loaded"
  fi
done

if GPUSIM_STICKY_AT_LAUNCH=1 quick_run --python "$python" >/dev/null; then
  fail "a faulty device passed"
fi
[[ -z $python ]] || reports '^workloads: FAILED'
[[ -z $python ]] || reports '^exchange: FAILED'
reports '^benchmark: FAILED'
reports '^device suites: FAILED'
reports CUDA_ERROR_ILLEGAL_ADDRESS

# Like a program whose tests have all been renamed.
printf '#!/bin/sh\necho "[  PASSED  ] 0 tests."\n' >"$bundle/bin/device_test"
printf '#!/bin/bash\n"${@:5}"\n' >tools/compute-sanitizer
# And like a wrong kernel: NumPy's answer is no longer the device's.
if [[ -n $python ]]; then
  echo 'WORKLOADS["chain"] = (None, lambda xp, a, *_: a * (1.001 if xp is np else 1))' \
    >>"$bundle/python/workloads.py"
fi
if ARRAYD_TEST_STAND_IN='' PATH=$folder/tools:$PATH quick_run --python "$python" >/dev/null; then
  fail "a suite that ran nothing passed"
fi
if [[ -n $python ]]; then
  reports '^chain +arrayd WRONG \(an error of 1.0e-03\)'
  reports '^workloads: FAILED'
fi
reports '^No test of device_test matches'
reports '^device suites: FAILED'
reports '^compute-sanitizer: FAILED'
(($(grep -c '^No test passed' gpu-report.txt) == 2)) || fail "a run without tests went unnoticed"

printf '#!/bin/sh\nexec sleep 600\n' >"$bundle/bin/device_test"
if quick_run --seconds 3 >/dev/null; then fail "a suite that hangs passed"; fi
reports '^device suites: FAILED \(out of time\)'
