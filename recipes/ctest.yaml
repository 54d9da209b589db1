description: CTest, the tests of a CMake build folder
verified: program
command:
  - "{{ binary }}"
  - -V  # otherwise a test's output, and so its progress, is hidden
  - --no-tests=error
  - [-R, "{{ '^(' ~ tests | map('regex_escape') | join('|') | replace('.*' | regex_escape, '.*') ~ ')$' if tests else '' }}"]
cwd: "{{ build }}"
params:
  binary: ctest
  build: {default: "", description: the build folder; the current one if unset}
  tests: {default: [], description: "names, in which .* is any text; all if empty"}
phases:
  - start: '^ +Start +\d+: (?P<name>.+)$'
    end: '^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.*(?: +Passed|\*\*\*)'  # under -j, tests overlap
    only: {tests: ["{name}"]}
metrics:
  - {name: test time, pattern: '^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.* +Passed +(?P<value>[\d.]+) sec', unit: s, optional: true}
  - {name: total time, pattern: '^Total Test time \(real\) = +(?P<value>[\d.]+) sec', unit: s}
fail_on:
  - '^ *\d+/\d+ Test +#\d+: .*\*\*\*(?:Failed|Timeout|Exception)'
  - {pattern: '^No tests were found', message: "run in a build folder, or give one with -p build=DIR."}
tests:
  framework: ctest
  param: tests
  list: ["{{ binary }}", -N]
  listed: '^ +Test +#\d+: (?P<name>.+?)(?: \(Disabled\))?$'
  started: '^ +Start +\d+: (?P<name>.+)$'
  ended: '^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.*(?: +Passed|\*\*\*)'
  failed: '^ *\d+/\d+ Test +#\d+: (?P<name>.+?) \.+.*\*\*\*(?:Failed|Timeout|Exception)'
catch_crash: {env: {GTEST_BREAK_ON_FAILURE: 1, GTEST_CATCH_EXCEPTIONS: 0}}
