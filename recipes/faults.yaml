description: Real kernel and host bugs, to learn stallscope on
verified: program
command:
  - "{{ binary }}"
  - [faults, "{{ fault }}", --device, "{{ device }}", --iterations, "{{ count }}"]
  - [--flags, "{{ flags | join(' ') }}"]
  - [--tests, "{{ tests | join(',') if fault == 'test-order' else '' }}"]
params:
  binary: stallscope-kernels
  fault:
    default: float-counter
    choices: [float-counter, short-counter, build-flag, straggler, lost-event, test-order]
  count: {default: 20000000, min: 1000, max: 4294967295}
  flags:
    default: [-cl-mad-enable, -DFAST_STEP, -cl-no-signed-zeros]
    description: options for the OpenCL compiler; they matter to build-flag
    candidates: [-DCLAMP_STEP]
  tests:
    default: [fill, copy, scale, dot, sum, norm]
    choices: [fill, copy, scale, dot, sum, norm]
    description: "the tests of test-order, in order"
  device: {default: cpu, description: "cpu, a number, or part of a name"}
scale: count
device: device
watch: {stall_after: 1s, hang_after: 3s}
phases:
  - {name: build, start: '^Building', stall_after: 10s, hang_after: 1m}
  - {name: kernel, start: '^Running \w+ with'}
tests: {param: tests, started: '^Running test (?P<name>\w+)', failed: '^FAIL (?P<name>\w+)'}
debug_env: {POCL_DEBUG: "error,warning,events"}
