# Reads the output of 1.x and 2.x alike. The flags are those of 1.x: clpeak2 has the others.
description: clpeak, the peak bandwidth and compute of OpenCL devices
verified: program
command:
  - "{{ binary }}"
  - [-p, "{{ platform }}"]
  - [-d, "{{ device }}"]
  - [--iters, "{{ iterations }}"]
  - "{{ ('--' ~ tests | join(' --')).split() if tests else [] }}"
params:
  binary: clpeak
  platform: {default: "", description: "from 0; all if unset"}
  device: {default: "", description: "from 0; all if unset"}
  iterations: {default: "", min: 1, description: needs 1.1.5 or later}
  tests:
    default: []
    description: all if empty
    choices: [global-bandwidth, compute-sp, compute-hp, compute-dp, compute-integer, compute-intfast,
              transfer-bandwidth, kernel-latency]
device: device
phases:
  - {name: Global memory bandwidth, start: '^ +Global memory bandwidth \((?P<unit>\w+)\)', only: {tests: [global-bandwidth]}}
  - {name: Single-precision compute, start: '^ +Single-precision compute \((?P<unit>\w+)\)', only: {tests: [compute-sp]}}
  - {name: Half-precision compute, start: '^ +[Hh]alf-precision compute \((?P<unit>\w+)\)', only: {tests: [compute-hp]}}
  - {name: Double-precision compute, start: '^ +Double-precision compute \((?P<unit>\w+)\)', only: {tests: [compute-dp]}}
  - {name: Integer compute, start: '^ +Integer compute \((?P<unit>\w+)\)', only: {tests: [compute-integer]}}
  - {name: Integer compute Fast 24bit, start: '^ +Integer compute Fast 24bit \((?P<unit>\w+)\)', only: {tests: [compute-intfast]}}
  - {name: Transfer bandwidth, start: '^ +Transfer bandwidth \((?P<unit>\w+)\)', only: {tests: [transfer-bandwidth]}}
  - {name: Kernel launch latency, start: '^ +Kernel launch latency (?::|\((?P<unit>\w+)\))', only: {tests: [kernel-latency]}}
  - {name: other, start: '^ +(?P<name>[A-Za-z][^:]*) \((?P<unit>[A-Z/]+)\)$'}
metrics:
  - {name: result, pattern: '^ +(?!.* version)(?P<name>\S[^:]*?) *: (?P<value>\d+\.\d\d)(?: (?P<unit>us))?$'}
# clpeak exits 0 after each of these.
fail_on:
  - {pattern: 'no platforms found|clGetPlatformIDs \(-', message: no OpenCL driver is installed or visible. Check with clinfo.}
  - {pattern: '^ *cl[A-Z]\w+ \(-\d+\)|Tests skipped|\[error\]', message: an OpenCL call failed.}
  - {pattern: 'Build Log:', message: a kernel did not compile.}
  - {pattern: '^clpeak: unknown option', message: "this is clpeak 2.x, whose flags are in the recipe clpeak2."}
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3, NEOReadDebugKeys: 1, PrintDebugMessages: 1}
collect: [[clinfo]]
