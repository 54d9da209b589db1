description: Our check of a device's bandwidth, arithmetic, transfers and latency
verified: program
command:
  - "{{ binary }}"
  - [peak, --device, "{{ device }}", --iterations, "{{ iterations }}", --wait, "{{ wait }}"]
  - [--tests, "{{ tests | join(',') }}"]
  - [--widths, "{{ widths | join(',') }}"]
  - [--flags, "{{ flags | join(' ') }}"]
  - "{{ ['--short'] if short else [] }}"
params:
  binary: stallscope-kernels
  device: {default: auto, description: "auto, cpu, gpu, a number, or part of a name"}
  iterations: {default: 10, min: 1, description: "of about 20 ms each, for every figure"}
  tests:
    default: []
    description: all if empty
    choices: [bandwidth, half, single, double, integer, transfer, latency]
  widths: {default: [], choices: [1, 2, 4, 8, 16], description: all if empty}
  wait: {default: each, choices: [each, end], description: "after each iteration, or once for them all"}
  flags: {default: [], description: options for the OpenCL compiler}
  short: {default: false, description: a health check of about a second}
scale: iterations
device: device
phases:
  - {name: bandwidth, start: '^Global memory bandwidth', only: {tests: [bandwidth]}}
  - {name: half, start: '^Half-precision compute', only: {tests: [half]}}
  - {name: single, start: '^Single-precision compute', only: {tests: [single]}}
  - {name: double, start: '^Double-precision compute', only: {tests: [double]}}
  - {name: integer, start: '^Integer compute', only: {tests: [integer]}}
  - {name: transfer, start: '^Transfer bandwidth', only: {tests: [transfer]}}
  - {name: latency, start: '^Launch latency', only: {tests: [latency]}}
metrics:
  # Optional, since a device may lack every feature that was asked for. The program fails by itself.
  - {name: result, pattern: '^  (?P<name>[\w-]+) +: (?P<value>[\d.]+) (?P<unit>\S+)', optional: true}
fail_on: ['^error: ']
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3}
