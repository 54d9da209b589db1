// A stand-in for ArrayFire's svd_dense_opencl; it decomposes nothing. The first precision to run fills a
// cache that is not keyed by type, and doubles cannot use what floats left there.
#include <gtest/gtest.h>

static size_t cached_size;

template <typename T> class svd : public testing::Test {};
using Precisions = testing::Types<float, double>;
TYPED_TEST_SUITE(svd, Precisions);

TYPED_TEST(svd, Empty) {}

TYPED_TEST(svd, Square) {
    if (!cached_size) cached_size = sizeof(TypeParam);
    if (getenv("AF_TRACE")) printf("[jit][1623000000][1] reusing a kernel for %zu-byte elements\n", cached_size);
    if (cached_size < sizeof(TypeParam)) throw std::runtime_error("OpenCL Error (-36): Invalid Command Queue");
}
