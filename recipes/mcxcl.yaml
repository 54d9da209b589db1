description: MCX-CL, Monte Carlo photon transport on OpenCL (builds from 2018 need -p input=FILE)
verified: program
command:
  - "{{ binary }}"
  - "{{ ['-A', '-f', input] if input else ['--bench', bench] }}"
  - [-n, "{{ photons }}"]
  - [-S, 0, -d, 0]  # write no data files
  - [-o, "{{ opt }}"]
  - [-G, "{{ device }}"]
  - [-J, "{{ flags | join(' ') }}"]
params:
  binary: mcxcl
  bench: {default: cube60, description: "a built-in benchmark, such as cube60 or cube60b"}
  input: {default: "", description: a JSON input file to run instead}
  photons: {default: 1000000, min: 1000}
  opt: {default: 3, choices: [0, 1, 2, 3, 4], description: each level adds JIT flags}
  flags:
    default: []
    description: further JIT flags; with opt=0 they are the only ones
    candidates: [-cl-mad-enable, -DMCX_USE_NATIVE, -DMCX_SIMPLIFY_BRANCH, -DMCX_VECTOR_INDEX]
  device: {default: "", description: from 1}
scale: photons
device: device
phases:
  # On a pipe, "building kernel" appears only once the build is over.
  - {name: build, start: 'init complete|uilding kernel'}
  - {name: simulate, start: 'simulation run#'}
  - {name: results, start: '^retrieving '}
metrics:
  # PoCL compiles again at the first launch, so with a cold cache this is far too low.
  - {name: speed, pattern: 'simulation speed: (?P<value>\S+) photon/ms', unit: photon/ms}
  - {name: absorbed, pattern: 'absorbed: (?P<value>\S+)%', unit: '%'}
# MCX's own tests expect 17.x% and 27.x%. The margins allow for the noise of 100,000 photons.
checks:
  - {metric: absorbed, min: 17, max: 18.3, when: "not input and bench == 'cube60' and photons >= 100000"}
  - {metric: absorbed, min: 26.6, max: 28, when: "not input and bench == 'cube60b' and photons >= 100000"}
fail_on: ['MCX(?:CL)? ERROR\(']
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3}
checker: {command: [oclgrind], fail_on: ['^Invalid (?:read|write)|divergence detected']}
collect: [[clinfo], [rocm-smi]]
