description: Our Monte Carlo simulation of light in a scattering cube
verified: program
command:
  - "{{ binary }}"
  - [photon, --device, "{{ device }}", --photons, "{{ photons }}", --level, "{{ level }}"]
  - [--seed, "{{ seed }}"]
  - [--flags, "{{ flags | join(' ') }}"]
  - "{{ ['--reflect'] if reflect else [] }}"
  - "{{ ['--sphere'] if sphere else [] }}"
params:
  binary: stallscope-kernels
  device: {default: auto, description: "auto, cpu, gpu, a number, or part of a name"}
  photons: {default: 1000000, min: 1000, max: 4294967295}
  reflect: {default: false, description: reflect at the cube's faces}
  sphere: {default: false, description: put a sphere of another medium in the middle}
  level: {default: 3, choices: [0, 1, 2, 3], description: each level adds compiler flags}
  flags:
    default: []
    description: further compiler flags; with level=0 they are the only ones
    candidates: [-cl-mad-enable, -DNATIVE_MATH, -DSERIES_MATH, -DBALANCE_LOAD]
  seed: {default: 0, min: 0, max: 4294967295}
scale: photons
device: device
phases:
  - {name: build, start: '^Building'}
  - {name: simulate, start: '^Simulating'}
# The program checks its own answer.
metrics:
  - {name: speed, pattern: '^  speed +: (?P<value>[\d.]+)', unit: photon/ms, better: higher}
  - {name: absorbed, pattern: '^  absorbed +: (?P<value>[\d.]+)', unit: '%'}
fail_on: ['^error: ']
debug_env: {POCL_DEBUG: "error,warning,llvm,cache", AMD_LOG_LEVEL: 3}
