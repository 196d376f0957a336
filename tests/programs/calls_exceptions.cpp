// Calls that exceptions leave, with C++ names.
#include <judder.h>

#define APART __attribute__((noinline))

static volatile int sink;

namespace game
{
struct Guard {
    APART ~Guard()
    {
        sink++;
    }
};

template <typename Error> APART void fail()
{
    throw Error();
}

struct Task {
    virtual void run() = 0;
};

struct Load : Task {
    void run() override
    {
        JUDDER_ZONE("loading");
        Guard guard;
        fail<int>();
    }
};

struct Save : Task {
    void run() override
    {
        fail<char>();
    }
    int operator[](int index) const
    {
        return index + sink;
    }
};

APART void recover()
{
    sink++;
}

APART void attempt(Task *task)
{
    try {
        task->run();
    } catch (int) {
        recover();
    }
}

// One instruction makes every call, and nothing comes between them.
APART void run_all(Task *const *tasks)
{
    for (; *tasks; tasks++) {
        try {
            (*tasks)->run();
        } catch (...) {
        }
    }
}
} // namespace game

int main()
{
    game::Load load;
    game::Save save;
    game::Task *tasks[] = {&save, &save, &load, &save, nullptr};
    game::attempt(&load);
    game::run_all(tasks);
    JUDDER_VALUE("element", save[1]);
}
