// A Google Benchmark program with one benchmark that works and one that gives up.
#include <benchmark/benchmark.h>

#include <cstring>
#include <vector>

static void copy(benchmark::State& state) {
    std::vector<char> from(state.range(0)), to(state.range(0));
    for (auto _ : state) {
        std::memcpy(to.data(), from.data(), from.size());
        benchmark::ClobberMemory();
    }
    state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(copy)->Arg(4096);

static void no_device(benchmark::State& state) { state.SkipWithError("no device"); }
BENCHMARK(no_device);

BENCHMARK_MAIN();
