description: The SYCL reduction timer, reduction_timing.cpp of HPC_Playground
verified: program
command: ["{{ binary }}", "{{ n }}", "{{ group }}"]
env: {ONEAPI_DEVICE_SELECTOR: "{{ device }}"}
params:
  binary: reduction_timing
  n: {default: 10485760, min: 65536, max: 2147483647, description: elements of 4 bytes}
  group: {default: 32, min: 1, description: the work-group size}
  device: {default: "", description: "such as cuda:0 or level_zero:0"}
  bandwidth: {default: "", description: "of the device's memory, such as 900GB/s, to hold the times against"}
  cache: {default: "", description: "the device's largest cache, such as 6MiB"}
scale: n
device: device
phases:
  - {name: run, start: '^n = \d'}
metrics:
  - {name: with reduction, pattern: 'Runtime with +reduction *= *(?P<value>\d+) ns', unit: ns}
  - {name: without reduction, pattern: 'Runtime without +reduction *= *(?P<value>\d+) ns', unit: ns}
audit:
  # It reads what the other kernel reads and writes: it may be far slower, but not much over twice as fast.
  - metric: with reduction
    like: without reduction
    within: 4
    slower_by: 1000
    bytes: "{{ n * 4 }}"
    bandwidth: "{{ bandwidth }}"
    cache: "{{ cache }}"
  - {metric: without reduction, bytes: "{{ n * 4 }}", bandwidth: "{{ bandwidth }}", cache: "{{ cache }}"}
debug_env: {SYCL_UR_TRACE: 1}  # some releases exit if the older SYCL_PI_TRACE is set too
collect: [[sycl-ls], [clinfo]]
