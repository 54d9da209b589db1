// 200 GoogleTest tests in ten suites. SPOIL=17,90 makes the tests with those numbers spoil S9.T190, all of
// them together; NEED=40 makes it depend on that one. HOW=hang or HOW=crash changes the way that it breaks.
#include <gtest/gtest.h>
#include <semaphore.h>

#include <set>
#include <sstream>

static std::set<int> ran;

static bool all_ran(const char *variable) {
    std::stringstream numbers(getenv(variable));
    for (std::string number; getline(numbers, number, ',');)
        if (!ran.count(stoi(number))) return false;
    return true;
}

struct Numbered : testing::Test {
    explicit Numbered(int number) : number(number) {}
    void TestBody() override {
        ran.insert(number);
        bool broken = number == 190 && ((getenv("SPOIL") && all_ran("SPOIL")) || (getenv("NEED") && !all_ran("NEED")));
        std::string how = getenv("HOW") ? getenv("HOW") : "";
        sem_t never;
        sem_init(&never, 0, 0);
        while (broken && how == "hang") sem_wait(&never);
        if (broken && how == "crash") abort();
        EXPECT_FALSE(broken);
    }
    int number;
};

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    for (int number = 0; number < 200; number++)
        testing::RegisterTest(("S" + std::to_string(number / 20)).c_str(), ("T" + std::to_string(number)).c_str(),
                              nullptr, nullptr, __FILE__, __LINE__,
                              [=]() -> Numbered * { return new Numbered(number); });
    return RUN_ALL_TESTS();
}
