description: Any GoogleTest binary (-p binary=PATH)
verified: program
command:
  - "{{ binary }}"
  - --gtest_color=no
  - ["{{ '--gtest_filter=' ~ filter if filter else '' }}"]
params:
  binary: {description: the test program}
  filter: {default: "", description: "such as Suite.*:Other.Test; every test if unset"}
phases:
  - {start: '\[ RUN      \] (?P<name>\S+)', only: {filter: "{name}"}}
metrics:
  # It never appears if a flag is unknown, which GoogleTest answers with its help and exit status 0.
  - {name: tests run, pattern: '\[==========\] (?P<value>\d+) tests? from \d+ test (?:suite|case)s? ran'}
fail_on:
  - '\[  FAILED  \] \S+\.\S+.* \(\d+ ms\)'
  - {pattern: '\[==========\] 0 tests from', message: "no test matches the filter."}
tests: {framework: gtest}
# An exception that GoogleTest has caught no longer has the stack that threw it.
catch_crash: {args: [--gtest_break_on_failure, --gtest_catch_exceptions=0]}
