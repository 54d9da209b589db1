// four_queued HOW SECONDS: of four queued kernels the third runs for that long, and then ends by itself.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <string>
#include <thread>
#include <unistd.h>

__device__ void run_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

__global__ void first(int *out) { *out += 1; }
__global__ void second(int *out) { *out += 2; }
__global__ void wait_for_peer(unsigned long long ns) { run_for(ns); }
__global__ void fourth(int *out) { *out += 4; }

static void nap(void *ns) { usleep((unsigned long long)ns / 1000); }

// Captures graphs, in the strictest mode, for as long as the main thread waits.
static void capture(int *out, volatile bool *done, int *errors) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    while (!*done) {
        cudaGraph_t graph;
        *errors += cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) != cudaSuccess;
        first<<<1, 1, 0, stream>>>(out);
        usleep(300000);
        second<<<1, 1, 0, stream>>>(out);
        size_t nodes = 0;
        *errors += cudaStreamEndCapture(stream, &graph) != cudaSuccess;
        *errors += cudaGraphGetNodes(graph, nullptr, &nodes) != cudaSuccess || nodes != 2;
        usleep(100000);
    }
}

int main(int, char **argv) {
    const std::string how = argv[1];
    unsigned long long ns = atof(argv[2]) * 1e9;
    int *out, result = 0, errors = 0;
    cudaStream_t stream = 0;
    cudaMalloc(&out, sizeof *out);
    if (how != "runtime") cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    // Loading a kernel for the first time waits for the device.
    first<<<1, 1>>>(out), second<<<1, 1>>>(out), wait_for_peer<<<1, 1>>>(0), fourth<<<1, 1>>>(out);
    cudaMemset(out, 0, sizeof *out);
    cudaDeviceSynchronize();
    if (how == "like")
        for (int i = 1; i < 50; i++) wait_for_peer<<<8, 128, 0, stream>>>(2000000), cudaStreamSynchronize(stream);
    usleep(100000);
    puts("started");
    fflush(stdout);

    if (how == "graph") cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    first<<<1, 1, 0, stream>>>(out);
    second<<<1, 1, 0, stream>>>(out);
    if (how == "driver") {
        CUfunction function;
        void *arguments[] = {&ns};
        cudaGetFuncBySymbol(&function, (void *)wait_for_peer);
        errors += cuLaunchKernel(function, 8, 1, 1, 128, 1, 1, 0, stream, arguments, nullptr) != CUDA_SUCCESS;
    } else if (how == "host-function") {
        cudaLaunchHostFunc(stream, nap, (void *)ns);
    } else {
        wait_for_peer<<<8, 128, 0, stream>>>(ns);
    }
    fourth<<<1, 1, 0, stream>>>(out);
    if (how == "graph") {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        errors += cudaStreamEndCapture(stream, &graph) || cudaGraphInstantiate(&executable, graph);
        errors += cudaGraphLaunch(executable, stream) != cudaSuccess;
    }

    volatile bool done = how != "capture";
    std::thread capturer(capture, out, &done, &errors);
    cudaStreamCaptureMode relaxed = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&relaxed);
    cudaError_t status = how == "runtime" ? cudaDeviceSynchronize() : cudaStreamSynchronize(stream);
    done = true;
    capturer.join();
    cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
    printf("result %d, %d errors, status %d\n", result, errors, status);
    return errors || status || cudaDeviceReset();
}
