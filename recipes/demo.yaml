description: An OpenCL kernel whose float loop counter sticks at 2^24, on the CPU
verified: program
command: ["{{ binary }}", faults, float-counter, --device, "{{ device }}", --iterations, "{{ count }}"]
params:
  binary: stallscope-kernels
  count: {default: 20000000, min: 1000000, max: 100000000, description: turns of the loop}
  device: {default: cpu, description: "a CPU device, by number or part of its name"}
scale: count
device: device
watch: {stall_after: 1s, hang_after: 2s}
phases:
  - {name: build, start: '^Building', stall_after: 10s, hang_after: 1m}
  - {name: kernel, start: '^Running'}
debug_env: {POCL_DEBUG: "error,warning,events"}
