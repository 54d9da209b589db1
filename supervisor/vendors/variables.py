"""The environment variables that compute runtimes read. No others are stored, unless a recipe names them."""

PREFIXES = (
    *("OCL_", "OPENCL_", "CL_CONFIG_", "CLI_OpenCL", "POCL_", "PYOPENCL_", "OCLGRIND_", "RUSTICL_", "MESA_"),
    *(
        "CUDA_",
        "CUBLAS_",
        "CUDNN_",
        "NCCL_",
        "NVIDIA_VISIBLE_",
        "NVIDIA_DRIVER_",
        "NVIDIA_TF32_",
        "__GL_",
        "__NV_",
    ),
    *("ZE_", "ZEL_", "ZES_", "ZET_", "NEORead", "NEO_", "IGC_", "SYCL_", "ONEAPI_", "UR_", "ACPP_"),
    *("HIP_", "HSA_", "HSAKMT_", "ROCR_", "ROCM_", "ROC_", "RCCL_", "AMD_", "GPU_", "VK_"),
    *("OMP_", "GOMP_", "KMP_", "LIBOMPTARGET_", "MKL_", "OPENBLAS_", "BLIS_"),
    *("OMPI_MCA_", "I_MPI_", "MPICH_", "UCX_", "FI_", "AF_", "MCX_", "GTEST_", "MALLOC_"),
)
NAMES = frozenset(
    ("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "GLIBC_TUNABLES", "DRI_PRIME", "PrintDebugMessages")
)
# These say which of a machine's devices a program gets.
DEVICE_CHOOSERS = frozenset(
    (
        *("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
        *("GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER"),
        *("PYOPENCL_CTX", "POCL_DEVICES", "DRI_PRIME", "AF_OPENCL_DEFAULT_DEVICE", "AF_CUDA_DEFAULT_DEVICE"),
    )
)
# Not the user's settings: where pyopencl notes its own folder, and a launcher's addresses, keys and counters.
_PRIVATE_PREFIXES = (
    "PYOPENCL_HOME",
    "OMPI_MCA_orte_",
    "OMPI_MCA_ess",
    "OMPI_MCA_pmix",
    "OMPI_MCA_initial_",
    "OMPI_MCA_shmem_",
)


def read_by_runtimes(name: str) -> bool:
    return name in NAMES or (name.startswith(PREFIXES) and not name.startswith(_PRIVATE_PREFIXES))
