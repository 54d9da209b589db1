description: ze_bandwidth of level-zero-tests, copies between host and device at doubling sizes
verified: program
command:
  - "{{ binary }}"
  - [-i, "{{ iterations }}"]
  - [-w, "{{ warmups }}"]
  - [-t, "{{ direction }}"]
  - [-d, "{{ '' if device | string == '0' else device }}"]  # builds of 2021 and 2022 have only that device, and no -d
  - [-sb, "{{ smallest }}"]
  - [-se, "{{ largest }}"]
params:
  binary: ze_bandwidth
  iterations: {default: 500, min: 1, description: copies of each size}
  warmups: {default: "", min: 0, description: not in builds of 2021}
  direction: {default: "", choices: [h2d, d2h, bidir], description: h2d and then d2h if unset}
  device: {default: "", description: from 0}
  smallest: {default: "", min: 1, description: bytes}
  largest: {default: "", min: 1, description: bytes}
scale: iterations
other_counts: {warmups: 10}
device: device
phases:
  - {name: host to device, start: '^HOST-TO-DEVICE BANDWIDTH', only: {direction: h2d}}
  - {name: device to host, start: '^DEVICE-TO-HOST BANDWIDTH', only: {direction: d2h}}
  - {name: both ways, start: '^BIDIRECTIONAL', only: {direction: bidir}}
# Older builds print Host->Device[size]. Newer ones print a line for each device, and then [Total size].
metrics:
  - {name: "bandwidth at {size} B", pattern: '(?:>\w+\[|\[Total) *(?P<size>\d+)\]: +BW = *(?P<value>[\d.]+) GB', unit: GB/s}
  - {name: "latency at {size} B", pattern: '(?:>\w+\[|\[Total) *(?P<size>\d+)\]:.* Latency = *(?P<value>[\d.]+) usec', unit: us}
fail_on:
  - {pattern: '^ *ze_bandwidth \[OPTIONS\]', message: "this build does not take one of these flags. Those of 2021 and 2022 lack -d and -t bidir, and those of 2021 -w."}
  - '^ERROR : '
debug_env:
  ZE_ENABLE_VALIDATION_LAYER: 1
  ZE_ENABLE_LOADER_DEBUG_TRACE: 1
  NEOReadDebugKeys: 1
  PrintDebugMessages: 1
collect: [[clinfo]]
