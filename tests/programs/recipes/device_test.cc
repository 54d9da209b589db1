// Two GoogleTest tests, the second of which passes only if ArrayFire's variable picks device 1.
#include <gtest/gtest.h>

#include <cstdlib>

TEST(Device, Exists) { SUCCEED(); }
TEST(Device, IsChosen) { EXPECT_STREQ(std::getenv("AF_OPENCL_DEFAULT_DEVICE"), "1"); }
