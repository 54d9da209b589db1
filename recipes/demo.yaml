name: demo
description: An OpenCL kernel whose float loop counter sticks at 2^24, on the CPU
command: ["{{ binary }}", faults, float-counter, --device, "{{ device }}", --iterations, "{{ count }}"]
params:
  binary: {default: stallscope-kernels}
  device: {default: cpu}
  count: {default: 20000000, min: 1000000, max: 100000000}
scale: count
watch: {stall_after: 1s, hang_after: 2s}
phases:
  - {name: build, start: '^Building', stall_after: 10s, hang_after: 1m}
  - {name: kernel, start: '^Running'}
