name: mcxcl-standin
command: ["{{ binary }}", -f, "{{ bench }}", -o, "{{ opt }}"]
params:
  binary: mcxcl_standin
  bench: {default: benchmark1, choices: [benchmark1, benchmark2, benchmark2a]}
  opt: {default: 3, choices: [1, 3]}
  driver:
    default: amdgpu-pro
    choices: [amdgpu-pro, rocm-1.7, rocm-1.7.1b3]
    env:
      amdgpu-pro: {STANDIN_DRIVER: amdgpu-pro}
      rocm-1.7: {STANDIN_DRIVER: rocm-1.7}
      rocm-1.7.1b3: {STANDIN_DRIVER: rocm-1.7.1b3}
matrix:
  vary:
    bench: [benchmark1, benchmark2, benchmark2a]
    opt: [1, 3]
    driver: [amdgpu-pro, rocm-1.7, rocm-1.7.1b3]
watch: {stall_after: 0.3s, hang_after: 1s}
metrics:
  - {name: speed, pattern: 'speed: (?P<value>[\d.]+)', unit: photon/ms, better: higher}
