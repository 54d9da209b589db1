# Never run against the program, which needs a GPU: checked against output that its users have published.
description: nccl-tests and rccl-tests, collectives between GPUs (-p binary=all_gather_perf… picks one)
verified: documentation
command:
  - "{{ binary }}"
  - [--minbytes, "{{ smallest }}"]
  - [--maxbytes, "{{ largest }}"]
  - [--stepfactor, 2]
  - [--ngpus, "{{ gpus }}"]
  - [--iters, "{{ iterations }}"]
params:
  binary: all_reduce_perf
  smallest: {default: "8", description: "bytes, or such as 1M"}
  largest: {default: 128M, description: "bytes, or such as 8G"}
  gpus: {default: 1, min: 1, description: for each process}
  iterations: {default: 20, min: 1}
scale: iterations
phases:
  - {name: setup, start: '# nThread '}
  - {name: collectives, start: '#\s+size\s+count\s+type'}
# A row is a size, a count and a type; then, by version, an operation and a root; then four columns out of
# place and four in place. Bandwidths have two decimals, too few to compare below 0.1 GB/s.
metrics:
  - name: "time at {size} B {type} {op}"
    pattern: '(?:^|:) *(?P<size>\d+) +\d+ +(?P<type>[a-z]\w+) +(?:(?P<op>[a-z]+) +)?(?:-?\d+ +)?(?P<value>[\d.e+]+)(?: +[\d.e+]+){2} +\S+(?: +[\d.e+]+){3} +\S+ *$'
    unit: us
  - name: "in-place time at {size} B {type} {op}"
    pattern: '(?:^|:) *(?P<size>\d+) +\d+ +(?P<type>[a-z]\w+) +(?:(?P<op>[a-z]+) +)?(?:-?\d+ +)?[\d.e+]+(?: +[\d.e+]+){2} +\S+ +(?P<value>[\d.e+]+)(?: +[\d.e+]+){2} +\S+ *$'
    unit: us
  - name: "bus bandwidth at {size} B {type} {op}"
    pattern: '(?:^|:) *(?P<size>\d+) +\d+ +(?P<type>[a-z]\w+) +(?:(?P<op>[a-z]+) +)?(?:-?\d+ +)?[\d.e+]+ +[\d.e+]+ +(?!0\.0)(?P<value>[\d.e+]+) +\S+(?: +[\d.e+]+){3} +\S+ *$'
    unit: GB/s
    optional: true
  - {name: mean bus bandwidth, pattern: 'Avg bus bandwidth +: (?P<value>\S+)', unit: GB/s}
fail_on:
  - {pattern: 'Out of bounds values +: \d+ FAILED', message: a collective gave wrong values.}
  - 'Test (?:NCCL|CUDA|HIP) failure|: Test timeout'
debug_env: {NCCL_DEBUG: INFO}
collect: [[nvidia-smi], [nvidia-smi, topo, -m]]
