// Waits for locks whose waiters, holders and number are known.
#include "scenarios.h"

#include <atomic>
#include <cerrno>
#include <ctime>
#include <fstream>
#include <judder.h>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

#define PLANT(name, ...)                             \
    extern "C" __attribute__((noinline)) void name() \
    {                                                \
        {                                            \
            __VA_ARGS__;                             \
        }                                            \
        calls++;                                     \
    }

std::mutex world_lock;
std::shared_mutex asset_lock;
struct {
    int version;
    std::timed_mutex lock;
} settings;
static std::mutex *unnamed_lock;
static std::atomic<int> calls;
static std::atomic<bool> is_held, may_release;

static bool is_main_thread_waiting()
{
    std::string call;
    std::ifstream("/proc/self/task/" + std::to_string(getpid()) + "/syscall") >> call;
    return call == "202";
}

static void hold()
{
    is_held = true;
    while (!is_main_thread_waiting())
        usleep(200);
}

// CPU time, so that the thread is sampled here however busy the machine is.
static void spin_for(int ms)
{
    for (std::clock_t end = std::clock() + CLOCKS_PER_SEC * ms / 1000; std::clock() < end;)
        for (volatile int i = 0; i < 10000; i = i + 1)
            continue;
}

PLANT(rebuild_index, spin_for(150))
PLANT(save_world, std::lock_guard<std::mutex> guard(world_lock); hold())
PLANT(save_slowly, std::lock_guard<std::mutex> guard(world_lock); hold(); rebuild_index())
PLANT(draw_world, std::lock_guard<std::mutex> guard(world_lock))
PLANT(read_assets, std::shared_lock<std::shared_mutex> guard(asset_lock); hold())
PLANT(reload_assets, std::lock_guard<std::shared_mutex> guard(asset_lock))
PLANT(write_assets, std::lock_guard<std::shared_mutex> guard(asset_lock); hold())
PLANT(find_asset, std::shared_lock<std::shared_mutex> guard(asset_lock))
PLANT(keep_unnamed, std::lock_guard<std::mutex> guard(*unnamed_lock); hold())
PLANT(take_unnamed, std::lock_guard<std::mutex> guard(*unnamed_lock))
PLANT(keep_settings, std::lock_guard<std::timed_mutex> guard(settings.lock); is_held = true;
      while (!may_release) usleep(200))
PLANT(give_up, REQUIRE(!settings.lock.try_lock_for(std::chrono::milliseconds(5))); may_release = true)
PLANT(keep_for_ever, world_lock.lock(); hold(); reach("stuck"); _exit(0))

static void contend(void (*holder)(), void (*waiter)())
{
    is_held = false;
    std::thread thread([holder] {
        pthread_setname_np(pthread_self(), "holder");
        holder();
    });
    while (!is_held)
        usleep(200);
    waiter();
    thread.join();
}

static void each_kind()
{
    unnamed_lock = new std::mutex;
    for (int i = 0; i < 3; i++)
        contend(save_world, draw_world);
    contend(read_assets, reload_assets);
    contend(write_assets, find_asset);
    contend(keep_unnamed, take_unnamed);
    contend(keep_settings, give_up);
}

static void *die_holding(void *lock)
{
    pthread_mutex_lock(static_cast<pthread_mutex_t *>(lock));
    return nullptr;
}

static void uncontended()
{
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                    checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, robust;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    run_thread(die_holding, &robust);
    REQUIRE(pthread_mutex_lock(&robust) == EOWNERDEAD && !pthread_mutex_unlock(&robust));
    for (int depth = 0; depth < 2; depth++)
        REQUIRE(!pthread_mutex_lock(&recursive));
    for (int result : {0, EDEADLK})
        REQUIRE(pthread_mutex_lock(&checked) == result);
    for (int i = 0; i < 1000; i++)
        draw_world(), find_asset(), reload_assets();
}

static void stuck()
{
    contend(keep_for_ever, draw_world);
}

static void frames()
{
    for (int frame = 0; JUDDER_FRAME(), frame < 40; frame++) {
        usleep(2000);
        frame == 20 ? contend(save_slowly, draw_world) : draw_world();
    }
}

int main(int argc, char **argv)
{
    SCENARIO(each_kind)
    SCENARIO(uncontended)
    SCENARIO(stuck)
    SCENARIO(frames)
    return 98;
}
