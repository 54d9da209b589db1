"""Reference OpenCL benchmarks, installed as the separate program `stallscope-kernels`."""
