// Zones in the places that only C++ has.
#include <judder.h>
#include <stdexcept>
#include <thread>

struct Traced {
    Traced(const char *first, const char *last) : last_words(last)
    {
        JUDDER_ZONE_DYNAMIC(first);
    }
    ~Traced()
    {
        JUDDER_ZONE_DYNAMIC(last_words);
    }

  private:
    const char *last_words;
};

static Traced global("global made", "global destroyed");

template <typename Number> static void count(Number number)
{
    JUDDER_ZONE("template");
    JUDDER_ZONE_NUMBER(number);
}

enum class Level {
    Third = 3
};

int main()
{
    std::thread([] {
        thread_local Traced local("local made", "local destroyed");
        JUDDER_ZONE("lambda");
    }).join();
    try {
        JUDDER_ZONE("throws");
        Traced unwound("made", "unwound");
        throw std::runtime_error("planted");
    } catch (const std::exception &) {
        JUDDER_ZONE("catches");
        count(Level::Third);
        count(true);
        count(1.5);
    }
}
