/* Offers the OpenCL hooks to a loader that takes layers. Only programs that use OpenCL ever load this. */
#define _GNU_SOURCE
#include "opencl.h"

#include <dlfcn.h>
#include <string.h>

enum { INVALID_VALUE = -30, INVALID_OPERATION = -59, LAYER_API_VERSION = 0x4240, LAYER_NAME = 0x4241 };

// clang-format off
/* The core functions, by their places in the dispatch table that the ICD extension fixes. */
static const char *const places[] = {
    [3] = "clGetDeviceInfo", [4] = "clCreateContext", [5] = "clCreateContextFromType",
    [6] = "clRetainContext", [7] = "clReleaseContext", [8] = "clGetContextInfo", [9] = "clCreateCommandQueue",
    [10] = "clRetainCommandQueue", [11] = "clReleaseCommandQueue", [12] = "clGetCommandQueueInfo",
    [13] = "clSetCommandQueueProperty", [14] = "clCreateBuffer", [15] = "clCreateImage2D",
    [16] = "clCreateImage3D", [17] = "clRetainMemObject", [18] = "clReleaseMemObject",
    [19] = "clGetSupportedImageFormats", [20] = "clGetMemObjectInfo", [21] = "clGetImageInfo",
    [22] = "clCreateSampler", [23] = "clRetainSampler", [24] = "clReleaseSampler", [25] = "clGetSamplerInfo",
    [26] = "clCreateProgramWithSource", [27] = "clCreateProgramWithBinary", [28] = "clRetainProgram",
    [29] = "clReleaseProgram", [30] = "clBuildProgram", [31] = "clUnloadCompiler", [32] = "clGetProgramInfo",
    [33] = "clGetProgramBuildInfo", [34] = "clCreateKernel", [35] = "clCreateKernelsInProgram",
    [36] = "clRetainKernel", [37] = "clReleaseKernel", [38] = "clSetKernelArg", [39] = "clGetKernelInfo",
    [40] = "clGetKernelWorkGroupInfo", [41] = "clWaitForEvents", [42] = "clGetEventInfo",
    [43] = "clRetainEvent", [44] = "clReleaseEvent", [45] = "clGetEventProfilingInfo", [46] = "clFlush",
    [47] = "clFinish", [48] = "clEnqueueReadBuffer", [49] = "clEnqueueWriteBuffer",
    [50] = "clEnqueueCopyBuffer", [51] = "clEnqueueReadImage", [52] = "clEnqueueWriteImage",
    [53] = "clEnqueueCopyImage", [54] = "clEnqueueCopyImageToBuffer", [55] = "clEnqueueCopyBufferToImage",
    [56] = "clEnqueueMapBuffer", [57] = "clEnqueueMapImage", [58] = "clEnqueueUnmapMemObject",
    [59] = "clEnqueueNDRangeKernel", [60] = "clEnqueueTask", [61] = "clEnqueueNativeKernel",
    [62] = "clEnqueueMarker", [63] = "clEnqueueWaitForEvents", [64] = "clEnqueueBarrier",
    [65] = "clGetExtensionFunctionAddress", [81] = "clSetEventCallback", [82] = "clCreateSubBuffer",
    [83] = "clSetMemObjectDestructorCallback", [84] = "clCreateUserEvent", [85] = "clSetUserEventStatus",
    [86] = "clEnqueueReadBufferRect", [87] = "clEnqueueWriteBufferRect", [88] = "clEnqueueCopyBufferRect",
    [93] = "clCreateSubDevices", [94] = "clRetainDevice", [95] = "clReleaseDevice", [96] = "clCreateImage",
    [97] = "clCreateProgramWithBuiltInKernels", [98] = "clCompileProgram", [99] = "clLinkProgram",
    [100] = "clUnloadPlatformCompiler", [101] = "clGetKernelArgInfo", [102] = "clEnqueueFillBuffer",
    [103] = "clEnqueueFillImage", [104] = "clEnqueueMigrateMemObjects", [105] = "clEnqueueMarkerWithWaitList",
    [106] = "clEnqueueBarrierWithWaitList", [107] = "clGetExtensionFunctionAddressForPlatform",
    [123] = "clCreateCommandQueueWithProperties", [124] = "clCreatePipe", [125] = "clGetPipeInfo",
    [126] = "clSVMAlloc", [127] = "clSVMFree", [128] = "clEnqueueSVMFree", [129] = "clEnqueueSVMMemcpy",
    [130] = "clEnqueueSVMMemFill", [131] = "clEnqueueSVMMap", [132] = "clEnqueueSVMUnmap",
    [133] = "clCreateSamplerWithProperties", [134] = "clSetKernelArgSVMPointer",
    [135] = "clSetKernelExecInfo", [137] = "clCloneKernel", [138] = "clCreateProgramWithIL",
    [139] = "clEnqueueSVMMigrateMem", [140] = "clGetDeviceAndHostTimer", [141] = "clGetHostTimer",
    [142] = "clGetKernelSubGroupInfo", [143] = "clSetDefaultDeviceCommandQueue",
    [144] = "clSetProgramReleaseCallback", [145] = "clSetProgramSpecializationConstant",
    [146] = "clCreateBufferWithProperties", [147] = "clCreateImageWithProperties",
    [148] = "clSetContextDestructorCallback",
};
// clang-format on

enum { PLACES = sizeof places / sizeof *places };

static void *table[PLACES]; /* a loader fills the gaps from its own */
static uint32_t table_length;

void *entry_resolve(struct entry *entry) {
    (void)entry;
    return NULL;
}

/* The addresses in its table are kept, so the loader must stay. */
static void keep_loaded(void *address) {
    Dl_info owner;
    if (dladdr(address, &owner)) (void)dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    (void)dlerror();
}

static void fill(void *const *below, uint32_t length) {
    table_length = length < PLACES ? length : PLACES;
    for (struct entry *const *listed = __start_entries; listed < __stop_entries; listed++) {
        struct entry *entry = *listed;
        for (uint32_t place = 0; place < table_length; place++) {
            if (!places[place] || !below[place] || strcmp(places[place], entry->name) != 0) continue;
            entry->next = below[place];
            if (entry->hook) table[place] = entry->hook;
        }
    }
    keep_loaded(below[0]);
}

/* A second loader in the process, such as the one in a Python wheel, gets the first one's hooks. That is
 * sound, since every hooked call finds its driver through its object. */
EXPORT int clInitLayer(uint32_t length, void *const *below, uint32_t *length_out, void *const **table_out) {
    enum { OPENCL_1_2 = 108 };
    if (length < OPENCL_1_2 || !below || !length_out || !table_out) return INVALID_VALUE;
    bool preloaded = dlsym(RTLD_DEFAULT, "stallscope_preloaded") != NULL;
    (void)dlerror();
    if (preloaded) return INVALID_OPERATION;
    if (!table_length) fill(below, length);
    *length_out = table_length;
    *table_out = table;
    return 0;
}

EXPORT int clInitLayerWithProperties(uint32_t length, void *const *below, uint32_t *length_out,
                                     void *const **table_out, const void *properties) {
    (void)properties;
    return clInitLayer(length, below, length_out, table_out);
}

EXPORT int clDeinitLayer(void) { return 0; }

EXPORT int clGetLayerInfo(uint32_t what, size_t room, void *value, size_t *length) {
    static const uint32_t version = 100;
    static const char name[] = "stallscope";
    size_t size = what == LAYER_NAME ? sizeof name : sizeof version;
    if ((what != LAYER_API_VERSION && what != LAYER_NAME) || (value && room < size)) return INVALID_VALUE;
    if (value) memcpy(value, what == LAYER_NAME ? (const void *)name : &version, size);
    if (length) *length = size;
    return 0;
}
