"""The compute APIs that the recorder knows: their names, their error codes and their collectives."""

import re

_APIS = {"cl": "OpenCL", "cu": "CUDA", "ze": "Level Zero", "hip": "HIP"}
_ERRORS = {
    "OpenCL": {
        -1: "CL_DEVICE_NOT_FOUND",
        -2: "CL_DEVICE_NOT_AVAILABLE",
        -3: "CL_COMPILER_NOT_AVAILABLE",
        -4: "CL_MEM_OBJECT_ALLOCATION_FAILURE",
        -5: "CL_OUT_OF_RESOURCES",
        -6: "CL_OUT_OF_HOST_MEMORY",
        -7: "CL_PROFILING_INFO_NOT_AVAILABLE",
        -11: "CL_BUILD_PROGRAM_FAILURE",
        -14: "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
        -15: "CL_COMPILE_PROGRAM_FAILURE",
        -17: "CL_LINK_PROGRAM_FAILURE",
        -30: "CL_INVALID_VALUE",
        -34: "CL_INVALID_CONTEXT",
        -36: "CL_INVALID_COMMAND_QUEUE",
        -38: "CL_INVALID_MEM_OBJECT",
        -42: "CL_INVALID_BINARY",
        -43: "CL_INVALID_BUILD_OPTIONS",
        -45: "CL_INVALID_PROGRAM_EXECUTABLE",
        -46: "CL_INVALID_KERNEL_NAME",
        -48: "CL_INVALID_KERNEL",
        -49: "CL_INVALID_ARG_INDEX",
        -50: "CL_INVALID_ARG_VALUE",
        -51: "CL_INVALID_ARG_SIZE",
        -52: "CL_INVALID_KERNEL_ARGS",
        -53: "CL_INVALID_WORK_DIMENSION",
        -54: "CL_INVALID_WORK_GROUP_SIZE",
        -55: "CL_INVALID_WORK_ITEM_SIZE",
        -57: "CL_INVALID_EVENT_WAIT_LIST",
        -58: "CL_INVALID_EVENT",
        -59: "CL_INVALID_OPERATION",
        -61: "CL_INVALID_BUFFER_SIZE",
        -63: "CL_INVALID_GLOBAL_WORK_SIZE",
    },
    "CUDA": {
        1: "CUDA_ERROR_INVALID_VALUE",
        2: "CUDA_ERROR_OUT_OF_MEMORY",
        4: "CUDA_ERROR_DEINITIALIZED",
        201: "CUDA_ERROR_INVALID_CONTEXT",
        209: "CUDA_ERROR_NO_BINARY_FOR_GPU",
        218: "CUDA_ERROR_INVALID_PTX",
        400: "CUDA_ERROR_INVALID_HANDLE",
        700: "CUDA_ERROR_ILLEGAL_ADDRESS",
        701: "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
        702: "CUDA_ERROR_LAUNCH_TIMEOUT",
        710: "CUDA_ERROR_ASSERT",
        715: "CUDA_ERROR_ILLEGAL_INSTRUCTION",
        716: "CUDA_ERROR_MISALIGNED_ADDRESS",
        719: "CUDA_ERROR_LAUNCH_FAILED",
        900: "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
        901: "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
    },
    "Level Zero": {
        0x70000001: "ZE_RESULT_ERROR_DEVICE_LOST",
        0x70000002: "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY",
        0x70000003: "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY",
        0x70000004: "ZE_RESULT_ERROR_MODULE_BUILD_FAILURE",
        0x78000003: "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE",
        0x78000004: "ZE_RESULT_ERROR_INVALID_ARGUMENT",
        0x78000005: "ZE_RESULT_ERROR_INVALID_NULL_HANDLE",
    },
}
# ncclDevKernel_AllReduce_Sum_f32_RING_LL, or ncclKernel_… in older releases.
_COLLECTIVE = re.compile(r"\b[nr]ccl(?:Dev|Sym\w*?)?Kernel_([A-Za-z]+)")
# The libraries that show in the stacks of a program whose calls only the preloaded recorder can see.
DRIVER_LIBRARIES = re.compile(r"libcuda\.so|libze_|libOpenCL|libnvidia-opencl|libpocl|libigdrcl|libamdocl")


def api_of(call: str) -> str:
    prefix = re.match(r"[a-z]*", call)
    return _APIS.get(prefix[0] if prefix else "", "")


def error_name(call: str, code: int) -> str:
    api = api_of(call)
    return _ERRORS.get(api, {}).get(code) or (f"error {code:#x}" if api == "Level Zero" else f"error {code}")


def collective_of(kernel: str | None) -> str | None:
    """AllReduce, for one of NCCL's kernels."""
    found = _COLLECTIVE.search(kernel or "")
    return found[1] if found else None
