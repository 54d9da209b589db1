description: hashcat's benchmark, hashes a second on each device
verified: program
command:
  - "{{ binary }}"
  - --benchmark
  - [--hash-type, "{{ mode }}"]
  - [--backend-devices, "{{ device }}"]
  - [--opencl-device-types, "{{ types }}"]
params:
  binary: hashcat
  mode: {default: "", min: 0, description: "a hash mode, such as 0 for MD5; the usual ones if unset"}
  device: {default: "", description: "from 1; all if unset"}
  types: {default: "", description: "1 for CPUs, 2 for GPUs, or 1,2"}
device: device
phases:
  - {name: "mode {mode}", start: '^(?:\* Hash-Mode|Hashmode:) (?P<mode>\d+) '}
metrics:
  - {name: "device {device} speed", pattern: '^Speed\.(?:Dev\.)?#0*(?P<device>\d+)\.*: +(?P<value>[\d.]+) (?P<unit>[kMGTP]?H/s)', unit: H/s}
fail_on:
  - {pattern: 'self-test failed', message: a kernel computed a wrong hash.}
  - {pattern: 'Kernel .* (?:build|create) failed|^cl[A-Z]\w+\(\): CL_', message: an OpenCL call failed.}
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3, CUDA_LAUNCH_BLOCKING: 1}
collect: [["{{ binary }}", --backend-info]]
