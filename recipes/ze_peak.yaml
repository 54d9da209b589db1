description: ze_peak of level-zero-tests, the peak bandwidth and compute of Level Zero devices
verified: program
command:
  - "{{ binary }}"
  - [-i, "{{ iterations }}"]
  - [-w, "{{ warmups }}"]
  - [-r, "{{ driver }}"]
  - [-d, "{{ device }}"]
  - [-t, "{{ tests }}"]
run_beside: ze_sp_compute.spv
params:
  binary: ze_peak
  # 50 is what --help says, and what builds from before May 2023 do. Later builds default to 20.
  iterations: {default: 50, min: 1}
  warmups: {default: "", min: 0}
  driver: {default: "", description: from 0}
  device: {default: "", description: from 0}
  tests:
    default: []
    description: all if empty; builds of 2021 take only one
    choices: [global_bw, hp_compute, sp_compute, dp_compute, int_compute, transfer_bw, kernel_lat]
scale: iterations
# Builds from before May 2023 queue all ten warm-ups before their first wait.
other_counts: {warmups: 10}
device: device
phases:
  - {name: Global memory bandwidth, start: '^Global memory bandwidth', only: {tests: [global_bw]}}
  - {name: Half Precision Compute, start: '^Half Precision Compute', only: {tests: [hp_compute]}}
  - {name: Single Precision Compute, start: '^Single Precision Compute', only: {tests: [sp_compute]}}
  - {name: Double Precision Compute, start: '^Double Precision Compute', only: {tests: [dp_compute]}}
  - {name: Integer Compute, start: '^Integer Compute', only: {tests: [int_compute]}}
  - {name: Transfer Bandwidth, start: '^Transfer Bandwidth', only: {tests: [transfer_bw]}}
  - {name: Kernel latency, start: '^Kernel launch latency', only: {tests: [kernel_lat]}}
metrics:
  - {name: result, pattern: '^(?P<name>\w[^:]*?) *: (?P<value>\d[\d.e+-]*) \(?(?P<unit>GB/s|GBPS|GFLOPS|u[sS])\b'}
fail_on:
  - {pattern: 'is not valid, will default to', message: "it carries on, and so measures another device than the one asked for."}
  - {pattern: 'Failed to load binary file', message: "its .spv files must be in the current folder, or beside the program."}
  - {pattern: '^ *ze_peak \[OPTIONS\]', message: "this build does not take one of these flags. Those of 2021 run one test or all."}
  - '^ERROR : |\bze\w+ failed: '
debug_env:
  ZE_ENABLE_VALIDATION_LAYER: 1
  ZE_ENABLE_LOADER_DEBUG_TRACE: 1
  ZEL_ENABLE_LOADER_LOGGING: 1
  ZEL_LOADER_LOG_CONSOLE: 1
  ZEL_LOADER_LOGGING_LEVEL: trace
  NEOReadDebugKeys: 1
  PrintDebugMessages: 1
collect: [[clinfo], [cat, /sys/module/i915/parameters/request_timeout_ms]]
