// gpu_waits CASE SECONDS: healthy and hung waits on an NVIDIA GPU. Every kernel ends by itself.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

__global__ void run_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

static void never_return(void *) {
    for (;;) pause();
}

int main(int, char **argv) {
    const std::string which = argv[1];
    const double seconds = atof(argv[2]);
    const size_t size = 256 << 20;
    if (which == "blocking-sync") cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync);
    char *host, *device;
    cudaMallocHost(&host, size);
    cudaMalloc(&device, size);
    run_for<<<1, 1>>>(1000);
    if (cudaDeviceSynchronize()) return 1;
    puts("started");
    fflush(stdout);

    using clock = std::chrono::steady_clock;
    const auto end = clock::now() + std::chrono::duration<double>(seconds);
    if (which == "long-kernel" || which == "blocking-sync") {
        run_for<<<1, 1>>>(seconds * 1e9);
    } else if (which == "copies") {
        while (clock::now() < end) cudaMemcpy(device, host, size, cudaMemcpyHostToDevice);
    } else if (which == "low-duty") {
        for (; clock::now() < end; usleep(500000)) run_for<<<1, 1>>>(20000);
    } else if (which == "flag-spin") {  // for a flag that no kernel will set
        for (*host = 0; !*(volatile char *)host;) {}
    } else if (which == "stuck-stream") {  // so the runtime's own wait spins beside an idle device
        cudaLaunchHostFunc(0, never_return, nullptr);
    }
    return cudaDeviceSynchronize() != cudaSuccess;
}
