description: the OSU micro-benchmarks of MPI (-p binary=osu_bw, osu_allreduce… picks one)
verified: program
wrapper: "{{ launcher }} -n {{ ranks }}"
command:
  - "{{ binary }}"
  - [-i, "{{ iterations }}"]
  - [-m, "{{ sizes }}"]
params:
  binary: osu_latency
  launcher: {default: [mpirun], description: "with its options, such as mpirun,--oversubscribe or srun"}
  ranks: {default: 2, min: 1}
  iterations: {default: 1000, min: 1}
  sizes: {default: "", description: "MIN:MAX in bytes"}
scale: iterations
# The table's header says what its first figure is.
phases:
  - {name: latency, start: '^# (?:Size +)?(?:Avg )?(?:Latency|Overall) ?\((?P<unit>us)\)'}
  - {name: bandwidth, start: '^# Size +(?:(?:Bi-)?Bandwidth \()?(?P<unit>MB/s)'}
metrics:
  - {name: "{size} B", pattern: '^(?P<size>\d+) +(?P<value>\d+\.\d+)(?: |$)', optional: "{{ 'barrier' in binary }}"}
  - {name: barrier, pattern: '^ +(?P<value>\d+\.\d+)(?: |$)', when: "'barrier' in binary"}
fail_on:
  - {pattern: 'DATA VALIDATION ERROR|^\d+ .* Fail$', message: a message arrived with wrong data.}
