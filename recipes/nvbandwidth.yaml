description: nvbandwidth, copies between the host and NVIDIA GPUs
verified: documentation
command:
  - "{{ binary }}"
  - [-i, "{{ samples }}"]
  - [-b, "{{ buffer }}"]
  - [-t, "{{ tests }}"]
env: {CUDA_VISIBLE_DEVICES: "{{ device }}"}  # it has no flag for this
params:
  binary: nvbandwidth
  samples: {default: 3, min: 1}
  buffer: {default: "", min: 1, description: MiB}
  tests: {default: [], description: "names from nvbandwidth -l; all if empty"}
  device: {default: "", description: "from 0, or several such as 0,1; all if unset"}
scale: samples
device: device
phases:
  - {start: '^Running (?P<name>\w+)\.$', only: {tests: ["{name}"]}}
# Each is the sum over a matrix of devices.
metrics:
  - {name: bandwidth, pattern: '^SUM (?!\w*latency)(?P<name>\w+) (?P<value>[\d.]+)', unit: GB/s, optional: "{{ 'latency' in tests | join }}"}
  - {name: latency, pattern: '^SUM (?P<name>\w*latency\w*) (?P<value>[\d.]+)', unit: ns, optional: true}
# It exits 0 after an unknown, failed or waived test. A run of every test waives those that need more GPUs.
fail_on:
  - '^(?:ERROR|Error): '
  - '\[CUDA_ERROR_\w+\]'
  - {pattern: '^Waived:', message: a test that was asked for cannot run on this machine., when: tests}
debug_env: {CUDA_LAUNCH_BLOCKING: 1}
collect: [[nvidia-smi], [nvidia-smi, topo, -m]]
