description: fio, storage (-p job=FILE, or a job's options after --)
verified: program
command:
  - "{{ binary }}"
  - --output-format=normal,json  # the JSON has every digit, in steady units
  - --eta=never  # that line goes on changing while a job is stuck
  - ["{{ '--loops=' ~ loops if loops else '' }}"]
  - ["{{ job }}"]
params:
  binary: fio
  job: {default: "", description: a job file}
  loops: {default: "", min: 1, description: how often each job is done}
# In a name, {3} is the third key of the path: read, write or trim.
metrics:
  - {name: "{jobname} {3} bandwidth", json: "jobs[*][?@.io_bytes > 0].bw_bytes", unit: B/s}
  - {name: "{jobname} {3} IOPS", json: "jobs[*][?@.io_bytes > 0].iops", unit: IOPS}
  - {name: "{jobname} {3} latency", json: "jobs[*][?@.io_bytes > 0 && @.lat_ns.mean > 0].lat_ns.mean", unit: ns, optional: true}
  - {name: "{jobname} {3} p99 latency", json: "jobs[*][?@.io_bytes > 0].clat_ns.percentile['99.000000']", unit: ns, optional: true}
fail_on:
  - {pattern: '^fio: (?:pid=\d+, err=[1-9]|io_u error)|^verify: bad ', message: a job met an I/O error.}
collect: [["{{ binary }}", --version]]
