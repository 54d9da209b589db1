# ArrayFire's ctest test test_NAME_BACKEND is the GoogleTest program test/NAME_BACKEND of its build folder.
# To run it through ctest, use the recipe ctest.
extends: gtest
description: One of ArrayFire's test programs (-p binary=test/NAME_BACKEND)
verified: program
params:
  binary: test/svd_dense_opencl
  device: {default: "", description: from 0}
device: device
env:
  AF_OPENCL_DEFAULT_DEVICE: "{{ device }}"
  AF_CUDA_DEFAULT_DEVICE: "{{ device }}"
debug_env: {AF_TRACE: all, AF_PRINT_ERRORS: 1}
collect: [[clinfo]]
