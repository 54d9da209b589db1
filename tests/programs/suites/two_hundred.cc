// 200 tests. With FAULTY set, two hang, one crashes and one fails. Each notes its start in the file RAN.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <mutex>

__attribute__((noinline)) void lock_twice() {
  static std::mutex mutex;
  mutex.lock();
  mutex.lock();
}

__attribute__((noinline)) void await_nobody() {
  int ends[2];
  char byte;
  if (pipe(ends) || read(ends[0], &byte, 1)) abort();
}

struct Sizes : testing::TestWithParam<int> {};

TEST_P(Sizes, Work) {
  int index = GetParam() - 1000;
  std::ofstream(getenv("RAN"), std::ios::app) << index << std::endl;
  if (!getenv("FAULTY")) return;
  if (index == 20) lock_twice();
  if (index == 21) await_nobody();
  if (index == 90) raise(SIGSEGV);
  EXPECT_NE(index, 150);
}

INSTANTIATE_TEST_SUITE_P(All, Sizes, testing::Range(1000, 1200));

TEST(Other, DISABLED_NeverRuns) { abort(); }
