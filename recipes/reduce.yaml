description: Our sum in several passes, which tests whether the driver's event times can be trusted
verified: program
command:
  - "{{ binary }}"
  - [reduce, --device, "{{ device }}", --iterations, "{{ iterations }}", --type, "{{ type }}"]
  - [--size, "{{ size }}"]
  - [--flags, "{{ flags | join(' ') }}"]
params:
  binary: stallscope-kernels
  device: {default: auto, description: "auto, cpu, gpu, a number, or part of a name"}
  iterations: {default: 20, min: 1}
  size: {default: "", min: 1, max: 2147483648, description: "elements; 2^24 on a CPU, otherwise 2^27"}
  type: {default: float, choices: [float, int]}
  flags: {default: [], description: options for the OpenCL compiler}
scale: iterations
device: device
phases:
  - {name: build, start: '^Building'}
  - {name: sum, start: '^Summing'}
metrics:
  - {name: last-event, pattern: '^  last-event +: (?P<value>[\d.]+)', unit: us}
  - {name: all-events, pattern: '^  all-events +: (?P<value>[\d.]+)', unit: us}
  - {name: host, pattern: '^  host +: (?P<value>[\d.]+)', unit: us}
  - {name: bandwidth, pattern: '^  bandwidth +: (?P<value>[\d.]+)', unit: GB/s}
fail_on: ['^error: ']
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3}
