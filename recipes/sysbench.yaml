description: sysbench, CPU, memory, threads, locks, files and databases
verified: program
command:
  - "{{ binary }}"
  - "{{ test }}"
  - "--threads={{ threads }}"
  - "--time={{ seconds }}"
  - ["{{ '--events=' ~ events if events else '' }}"]
  - run
params:
  binary: sysbench
  test: {default: cpu, description: "cpu, memory, threads, mutex, fileio (after its prepare), or a Lua script"}
  threads: {default: 1, min: 1}
  seconds: {default: 10, min: 1}
  events: {default: "", min: 1, description: stop after so many}
scale: seconds
watch: {stall_after: "{{ seconds + 10 }}"}  # it is silent until its time is up
phases:
  - {name: run, start: '^Threads started!'}
metrics:
  - {name: events, pattern: '^ +total number of events: +(?P<value>\d+)', better: higher}
  - {name: speed, pattern: '^ +events per second: +(?P<value>[\d.]+)', unit: events/s, optional: true}
  - {name: operations, pattern: '^Total operations: \d+ \( *(?P<value>[\d.]+) per second\)', unit: ops/s, optional: true}
  - {name: bandwidth, pattern: ' transferred \((?P<value>[\d.]+) (?P<unit>\w+/sec)\)', unit: MiB/s, optional: true}
  - {name: file operations, pattern: '^ +(?P<name>reads|writes|fsyncs)/s: +(?P<value>[\d.]+)', unit: ops/s, optional: true}
  - {name: "{way} bandwidth", pattern: '^ +(?P<way>read|written), MiB/s: +(?P<value>[\d.]+)', unit: MiB/s, optional: true}
  - {name: database, pattern: '^ +(?P<name>transactions|queries): +\d+ +\((?P<value>[\d.]+) per sec', unit: ops/s, optional: true}
  - {name: total time, pattern: '^ +total time: +(?P<value>[\d.]+)s', unit: s}
  - {name: mean latency, pattern: '^ +avg: +(?P<value>[\d.]+)', unit: ms}
  - {name: "p{rank} latency", pattern: '^ +(?P<rank>\d+)th percentile: +(?P<value>[\d.]+)', unit: ms, optional: true}
fail_on: ['^FATAL: ']
