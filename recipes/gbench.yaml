description: Any Google Benchmark binary (-p binary=PATH)
verified: program
command:
  - "{{ binary }}"
  - --benchmark_color=false
  - --benchmark_format=console
  - --benchmark_counters_tabular=false
  - ["{{ '--benchmark_filter=' ~ filter if filter else '' }}"]
  - ["{{ '--benchmark_repetitions=' ~ repetitions if repetitions else '' }}"]
params:
  binary: {description: the benchmark program}
  filter: {default: "", description: "a regular expression, such as ^BM_copy/; every benchmark if unset"}
  repetitions: {default: "", min: 1}
# The table is read, and not the JSON, which a benchmark that prints anything would break.
# Of the statistics of repetitions only the median is kept, since it may be all that is shown.
metrics:
  - name: "{benchmark} time"
    pattern: '^(?P<benchmark>(?>\S.*?(?= +[\d.e+]+ [num]?s )))(?<!_mean|_stddev) +(?P<value>[\d.e+]+) (?P<unit>[num]?s) +[\d.e+]+ [num]?s +\d'
  - name: "{benchmark} CPU time"
    pattern: '^(?P<benchmark>(?>\S.*?(?= +[\d.e+]+ [num]?s )))(?<!_mean|_stddev) +[\d.e+]+ [num]?s +(?P<value>[\d.e+]+) (?P<unit>[num]?s) +\d'
  - name: "{benchmark} bandwidth"
    pattern: '^(?P<benchmark>(?>\S.*?(?= +[\d.e+]+ [num]?s )))(?<!_mean|_stddev) +[\d.e+]+ [num]?s .* bytes_per_second=(?P<value>[\d.]+)[kKMGT]?i?/s'
    unit: B/s
    suffix: binary
    optional: true
  - name: "{benchmark} rate"
    pattern: '^(?P<benchmark>(?>\S.*?(?= +[\d.e+]+ [num]?s )))(?<!_mean|_stddev) +[\d.e+]+ [num]?s .* items_per_second=(?P<value>[\d.]+)[kMGT]?/s'
    unit: items/s
    optional: true
# It exits 0 after each of these.
fail_on:
  - {pattern: "ERROR OCCURRED: ", message: a benchmark gave up.}
  - {pattern: Failed to match any benchmarks, message: no benchmark matches the filter.}
