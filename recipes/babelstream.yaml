description: BabelStream, memory bandwidth (-p binary=cuda-stream, omp-stream… picks the model)
verified: program
command:
  - "{{ binary }}"
  - [--numtimes, "{{ iterations }}"]
  - [--arraysize, "{{ size }}"]
  - [--device, "{{ device }}"]
params:
  binary: ocl-stream
  iterations: {default: 100, min: 2}
  size: {default: 33554432, min: 1024, description: elements in each of three arrays}
  device: {default: "", description: from 0}
scale: iterations
device: device
phases:
  - {name: kernels, start: '^Running '}  # silent until every iteration is done
  - {name: results, start: '^Function +(?P<unit>\S+/s\w*)'}
# From 10^7 up a bandwidth touches the next column, so count the decimals.
metrics:
  - {name: bandwidth, pattern: '^(?P<name>Copy|Mul|Add|Triad|Dot|Nstream) +(?P<value>\d+\.\d{3})'}
  - {name: "{kernel} time", pattern: '^(?P<kernel>Copy|Mul|Add|Triad|Dot|Nstream) .* (?P<value>\d+\.\d{5}) *$', unit: s}
audit:
  - {metric: "{kernel} time", count: "{{ iterations - 1 }}"}
fail_on:
  - {pattern: 'Validation failed|FAILED validation', message: the kernels computed wrong values.}
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3, CUDA_LAUNCH_BLOCKING: 1, OMP_DISPLAY_ENV: "true"}
collect: [["{{ binary }}", --list]]
