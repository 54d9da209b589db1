extends: clpeak
description: clpeak 2.x, with its iteration count and choice of back end
verified: program
command:
  - "{{ binary }}"
  - "--{{ backend }}"
  - [--cl-platform, "{{ platform }}"]
  # The CPU back end has one device, and no flag for it.
  - ["--{{ {'opencl': 'cl', 'vulkan': 'vk', 'metal': 'mtl'}.get(backend, backend) }}-device", "{{ '' if backend == 'cpu' else device }}"]
  - [-i, "{{ iterations }}"]
  - "{{ ('--' ~ tests | join(' --')).split() if tests else [] }}"
params:
  backend: {default: opencl, description: "opencl, vulkan, cuda, rocm, oneapi or cpu"}
  iterations: {default: 20, description: timed launches of each kernel}
  tests: {choices: [], description: "flags without their dashes, such as single-precision-compute; all if empty"}
scale: iterations
phases:
  - {name: Global memory bandwidth, only: {tests: [global-memory-bandwidth]}}
  - {name: Single-precision compute, only: {tests: [single-precision-compute]}}
  - {name: Half-precision compute, only: {tests: [half-precision-compute]}}
  - {name: Double-precision compute, only: {tests: [double-precision-compute]}}
  - {name: Integer compute, only: {tests: [integer-compute]}}
  - {name: Integer compute Fast 24bit, only: {tests: [integer-compute-fast]}}
  - {name: Kernel launch latency, only: {tests: [kernel-launch-latency]}}
fail_on:
  - {pattern: '\[error\]', message: a test could not run.}
