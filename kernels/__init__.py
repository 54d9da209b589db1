"""OpenCL kernels and their host program, `stallscope-kernels`."""
