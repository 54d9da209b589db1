description: stress-ng, the rates of its stressors
verified: program
command:
  - "{{ binary }}"
  - --metrics-brief
  - --verify
  - [--timeout, "{{ seconds }}"]
  - "{{ ('--' ~ stressors | join(' ' ~ workers ~ ' --') ~ ' ' ~ workers).split() if stressors else [] }}"
params:
  binary: stress-ng
  stressors: {default: [cpu], description: names from stress-ng --stressors}
  workers: {default: 1, min: 0, description: of each stressor; 0 is one for each CPU}
  seconds: {default: 10, min: 1}
scale: seconds
watch: {stall_after: "{{ seconds + 10 }}"}  # it is silent until its time is up
phases:
  - {name: stress, start: 'dispatching hogs'}
metrics:
  - name: "{stressor} rate"
    pattern: '^stress-ng: (?:metrc|info): +\[\d+\] (?P<stressor>[\w-]+) +\d+(?: +[\d.]+){3} +(?P<value>[\d.]+) +[\d.]+'
    unit: bogo ops/s
fail_on:
  - {pattern: '^stress-ng: (?:fail|error): ', message: a stressor failed.}
