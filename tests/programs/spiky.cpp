// Frame 30 sorts a large inventory, and frame 60 waits for a mutex that a loader holds.
#include <algorithm>
#include <chrono>
#include <future>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

namespace game
{

using namespace std::chrono_literals;

static std::mutex assets;
static volatile unsigned sink;

template <typename Item> struct Inventory {
    [[gnu::noinline]] static void reorder(size_t count)
    {
        std::vector<Item> items(count);
        std::generate(items.begin(), items.end(), std::mt19937(count));
        std::sort(items.begin(), items.end());
        sink = items[0];
    }
};

[[gnu::noinline]] static void load_assets(std::promise<void> &has_lock)
{
    std::lock_guard<std::mutex> guard(assets);
    has_lock.set_value();
    std::this_thread::sleep_for(60ms);
}

[[gnu::noinline]] static void draw()
{
    std::lock_guard<std::mutex> guard(assets);
    sink = sink + 1;
}

class World
{
    std::thread loader;
    std::promise<void> has_lock;

  public:
    ~World()
    {
        loader.join();
    }

    [[gnu::noinline]] void tick(int frame)
    {
        if (frame == 30)
            Inventory<unsigned>::reorder(size_t(frame) * 30000);
        if (frame == 60) {
            loader = std::thread([this] { load_assets(has_lock); });
            has_lock.get_future().wait();
        }
        draw();
        std::this_thread::sleep_for(3ms);
    }
};

} // namespace game

int main()
{
    game::World world;
    for (int frame = 0; frame < 90; frame++)
        world.tick(frame);
}
