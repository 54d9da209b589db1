/* Loads OpenCL as hashcat does, twice over, and launches one kernel each time. */
#include <dlfcn.h>
#include <stdio.h>

#define CALL(name) ((void *(*)())dlsym(library, name))

int main(void) {
    for (int turn = 0; turn < 2; turn++) {
        void *library = dlopen("libOpenCL.so.1", RTLD_NOW), *platform, *device;
        const char *source = "kernel void loaded() {}";
        const size_t one = 1;
        CALL("clGetPlatformIDs")(1, &platform, NULL);
        CALL("clGetDeviceIDs")(platform, 0xffffffffUL, 1, &device, NULL);
        void *context = CALL("clCreateContext")(NULL, 1, &device, NULL, NULL, NULL);
        void *queue = CALL("clCreateCommandQueue")(context, device, 0UL, NULL);
        void *program = CALL("clCreateProgramWithSource")(context, 1, &source, NULL, NULL);
        CALL("clBuildProgram")(program, 0, NULL, "", NULL, NULL);
        void *kernel = CALL("clCreateKernel")(program, "loaded", NULL);
        CALL("clEnqueueNDRangeKernel")(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
        printf("%d\n", (int)(long)CALL("clFinish")(queue));
        dlclose(library);
    }
    return 0;
}
