description: pytest, with each test as a phase
verified: program
command:
  - "{{ binary }}"
  - --verbosity=1
  - [-k, "{{ match }}"]
  - "{{ tests }}"
params:
  binary: pytest
  tests: {default: [], description: "files, folders or test ids; what pytest finds if empty"}
  match: {default: "", description: an expression for -k}
phases:
  - {start: '^(?P<name>[^\s:]+\.\w+::[^\s\[]+(?:\[.*?\])?) ', only: {tests: ["{name}"]}}
  - {name: summary, start: '^=+ (?:FAILURES|ERRORS|warnings summary|slowest .*durations|short test summary|.* in [\d.]+s)'}
metrics:
  - {name: tests passed, pattern: '^=+ .*?(?P<value>\d+) passed\b.* in [\d.]+s', better: higher, optional: true}
  - {name: time, pattern: '^=+ \d.* in (?P<value>[\d.]+)s', unit: s}
