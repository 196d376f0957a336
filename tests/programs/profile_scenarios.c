/* What goes into a profile, and what comes out. */
#include "profile_scenarios.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/resource.h>

static atomic_bool is_done;

static void *make_noise(void *unused)
{
    while (!is_done) {
        JUDDER_BEGIN("noise");
        zones("more noise", 20);
        usleep(50);
        JUDDER_END();
    }
    return unused;
}

static void boundaries(void)
{
    pthread_t noise = start_thread(make_noise, NULL);
    judder_thread_name("main");
    struct judder_profile *profile = made("sliced", NULL);
    zones("before", 1);
    REQUIRE(state(profile) == 0 && judder_profile_pause(profile) == -EINVAL);
    REQUIRE(judder_profile_resume(profile) == -EINVAL && !judder_profile_stop(profile));
    struct judder_profile *whole = started("whole", NULL);
    zones("first", 1);
    OK(judder_profile_start(profile));
    frames("cleared", 7);
    OK(judder_profile_clear(profile));
    for (int i = 0; i < 100; i++) {
        frames("in", 3);
        OK(judder_profile_pause(profile));
        zones("paused", 1);
        OK(judder_profile_pause(profile));
        OK(judder_profile_start(profile));
        REQUIRE(state(profile) == 1);
        frames("paused", 1);
        OK(judder_profile_resume(profile));
        REQUIRE(state(profile) == 2);
    }
    zones("last", 1);
    OK(judder_profile_stop(profile));
    frames("stopped", 2);
    REQUIRE(state(profile) == 0);
    OK(judder_profile_start(profile));
    frames("again", 5);
    finish(profile);
    finish(whole);
    is_done = true;
    pthread_join(noise, NULL);
}

/* With no other profile to keep the gate open. */
static void open_zones(void)
{
    JUDDER_BEGIN("before start");
    JUDDER_ASYNC_BEGIN("async before start", 1);
    struct judder_profile *profile = started("open", NULL);
    zones("a", 1);
    JUDDER_END();
    JUDDER_ASYNC_END("async before start", 1);

    JUDDER_BEGIN("cut by pause");
    JUDDER_ASYNC_BEGIN("async cut", 1);
    OK(judder_profile_pause(profile));
    JUDDER_BEGIN("begun in pause");
    OK(judder_profile_resume(profile));
    zones("b", 1);
    JUDDER_END();
    zones("c", 1);
    JUDDER_END();
    JUDDER_ASYNC_END("async cut", 1);

    JUDDER_BEGIN("whole");
    JUDDER_ASYNC_BEGIN("async whole", 1);
    OK(judder_profile_save(profile, "midway"));
    zones("d", 1);
    JUDDER_ASYNC_END("async whole", 1);
    JUDDER_END();

    JUDDER_BEGIN("cut by stop");
    finish(profile);
    JUDDER_END();
}

/* "physics" and "net20" share a bit of the gate. */
static void categorized_frame(void)
{
    JUDDER_FRAME();
    JUDDER_ZONE_IN("physics", "step");
    JUDDER_VALUE("bodies", 3);
    {
        JUDDER_ZONE_IN("net20", "twin");
        JUDDER_ZONE_IN("audio", "mix");
        JUDDER_ZONE_TEXT("of mix");
        JUDDER_BEGIN_IN("physics", "solve");
        JUDDER_ZONE_TEXT("of solve");
        JUDDER_END();
    }
    zones("plain", 1);
}

static void categories(void)
{
    char name[] = "physics";
    struct judder_profile *gated =
        started("gated", OPTIONS(.series = JUDDER_PROFILE_ZONES, .categories = NAMES(name)));
    name[0] = 0;
    for (int i = 0; i < 3; i++)
        categorized_frame();
    struct judder_profile *noted = started("noted", OPTIONS(.categories = NAMES("physics", "")));
    struct judder_profile *notes = started("notes", OPTIONS(.series = JUDDER_PROFILE_NOTES));
    categorized_frame();
    finish(noted);
    finish(notes);

    JUDDER_BEGIN_IN("physics", "straddles");
    OK(judder_profile_set_options(gated,
                                  OPTIONS(.series = JUDDER_PROFILE_ZONES, .categories = NAMES("audio"))));
    categorized_frame();
    JUDDER_END();
    struct judder_profile_options now = {.size = sizeof now};
    OK(judder_profile_get_options(gated, &now));
    REQUIRE(now.series == JUDDER_PROFILE_ZONES && !strcmp(now.categories[0], "audio") && !now.categories[1]);
    finish(gated);
}

static void require_display(struct judder_profile *profile, const char *title, size_t columns,
                            const char *display)
{
    OK(judder_profile_set_title(profile, title));
    char *text = judder_profile_display_title(profile, columns);
    REQUIRE(!strcmp(text, display) && !strcmp(judder_profile_title(profile), title));
    free(text);
}

static size_t frame_count(struct judder_capture *capture)
{
    struct judder_frames *found;
    OK(judder_capture_update(capture));
    OK(judder_frames_find(&found, capture, NULL));
    size_t count = judder_frames_count(found);
    judder_frames_free(found);
    return count;
}

static void copies(void)
{
    struct judder_profile *profile = made(NULL, NULL), *copy, *loaded;
    struct judder_capture *follower;
    require_display(profile, "", 0, "Profile 1");
    require_display(profile, "a\n\033[2J\xff", 0, "a\\x0a\\x1b[2J\\xff");
    require_display(profile, "漢字漢字", 5, "漢字…");
    OK(judder_profile_save(profile, "empty"));
    OK(judder_profile_capture(&follower, profile));
    OK(judder_profile_start(profile));
    frames("both", 2);
    while (frame_count(follower) < 2)
        usleep(5000);
    JUDDER_FRAME();
    OK(judder_profile_flush(profile));
    REQUIRE(frame_count(follower) == 3);

    OK(judder_profile_copy(&copy, profile));
    REQUIRE(state(copy) == 0 && state(profile) == 2 && judder_profile_id(copy) == 2);
    zones("original only", 1);
    OK(judder_profile_set_title(profile, "original"));
    OK(judder_profile_set_title(copy, "copy"));
    finish(profile);
    finish(copy);
    REQUIRE(frame_count(follower) == 3);
    judder_capture_close(follower);

    OK(judder_profile_load(&loaded, "copy"));
    REQUIRE(!strcmp(judder_profile_title(loaded), "copy") && judder_profile_duration_ns(loaded) > 0);
    OK(judder_profile_save(loaded, "copy"));
    OK(judder_profile_start(loaded));
    frames("more", 4);
    OK(judder_profile_set_title(loaded, "continued"));
    OK(judder_profile_stop(loaded));
    OK(judder_profile_save(loaded, "continued"));
    OK(judder_profile_clear(loaded));
    REQUIRE(state(loaded) == 0 && !judder_profile_duration_ns(loaded));
    judder_profile_free(loaded);
}

static void goes_on(void)
{
    struct judder_profile *profile;
    OK(judder_profile_load(&profile, "capture.judder"));
    OK(judder_profile_start(profile));
    OK(judder_profile_stop(profile));
    OK(judder_profile_save(profile, "rewritten"));
    judder_profile_free(profile);
}

static void supplied(void)
{
    struct judder_profile *all = started("all", NULL), *idle = made(NULL, NULL);
    struct judder_profile *disk =
        started("disk", OPTIONS(.series = JUDDER_PROFILE_ZONES, .categories = NAMES("disk")));
    REQUIRE(judder_profile_supply(NULL, EVENT("read", 5000000, .category = "disk")) == 2);
    REQUIRE(judder_profile_supply(disk, EVENT("read", 2000000, .category = "disk", .start_ns = 1)) == 1);
    REQUIRE(judder_profile_supply(NULL,
                                  EVENT("logged", 3000000, JUDDER_SUPPLY_LOG_ONLY, .category = "disk")) == 1);
    REQUIRE(judder_profile_supply(NULL,
                                  EVENT("counted", 7000000, JUDDER_SUPPLY_STATS_ONLY, .track = "gpu")) == 1);
    OK(judder_profile_pause(all));
    REQUIRE(!judder_profile_supply(all, EVENT("late")) && !judder_profile_supply(idle, EVENT("late")));
    finish(all);
    finish(disk);
    judder_profile_free(idle);
}

static void require_csv(struct judder_profile *profile, const char *expected)
{
    struct judder_query *csv = judder_query_new();
    struct judder_stats *stats;
    char text[1000];
    OK(judder_query_set(csv, "format", "csv"));
    OK(judder_profile_stats(&stats, profile, csv));
    OK(judder_stats_print(stats, NULL, NULL, 0, text, sizeof text));
    if (!strstr(text, expected))
        fprintf(stderr, "%s instead of %s\n", text, expected), _exit(99);
    judder_stats_free(stats);
    judder_query_free(csv);
}

static struct judder_profile *reloaded(struct judder_profile *profile)
{
    OK(judder_profile_save(profile, "numbers"));
    judder_profile_free(profile);
    OK(judder_profile_load(&profile, "numbers"));
    return profile;
}

static void numbers(void)
{
    struct judder_profile *profile = started(NULL, NULL), *copy;
    struct judder_stats *own = judder_stats_new(NULL), *recorded;
    size_t first, last;
    uint32_t row;
    REQUIRE(!judder_profile_frames(profile, NULL, &first, &last) && first == SIZE_MAX && last == SIZE_MAX);
    frames("recorded", 3);
    OK(judder_stats_add_column(own, &(struct judder_column){sizeof(struct judder_column), .name = "mass"}));
    OK(judder_stats_add_column(own, &(struct judder_column){sizeof(struct judder_column), .name = "unset"}));
    OK(judder_stats_add_row(own, NAMES("a", "=b"), 2, &row));
    OK(judder_stats_set(own, row, 0, 0.25));
    OK(judder_stats_set_frames(own, 7, 9));
    OK(judder_profile_set_stats(profile, own));
    judder_stats_free(own);
    const char *const table = "name,path,mass,unset\n'=b,a > =b,0.25,\na,a,,\n";
    require_csv(profile, table);

    OK(judder_profile_copy(&copy, profile = reloaded(profile)));
    OK(judder_profile_start(copy));
    require_csv(copy, table);
    REQUIRE(judder_profile_frames(copy, NULL, &first, &last) == 3 && first == 7 && last == 9);
    struct judder_query *range = judder_query_new();
    OK(judder_query_set(range, "frames", "1-2"));
    refuse(judder_profile_stats(&recorded, copy, range), "cannot be split");
    OK(judder_profile_clear(copy));
    REQUIRE(!judder_profile_frames(copy, NULL, NULL, NULL));

    OK(judder_profile_set_stats(profile, NULL));
    require_csv(profile = reloaded(profile), "\nrecorded,3,");
    REQUIRE(judder_profile_frames(profile, range, &first, &last) == 2 && first == 1 && last == 2);
    OK(judder_profile_stats(&recorded, profile, NULL));
    refuse(judder_profile_set_stats(profile, recorded), "judder_stats_new");
    judder_stats_free(recorded);
    judder_query_free(range);
    judder_profile_free(copy);
    judder_profile_free(profile);
}

static void blocks(void)
{
    static char pool[8];
    JUDDER_ALLOC("mesh", pool, 1);
    struct judder_profile *plain = started("plain", NULL);
    struct judder_profile *profile = started("blocks", OPTIONS(.series = JUDDER_PROFILE_ALLOCS));
    JUDDER_FREE("mesh", pool);
    JUDDER_ALLOC("mesh", pool + 1, 10);
    JUDDER_ALLOC("mesh", pool + 2, 100);
    JUDDER_ALLOC("sound", pool + 3, 1000);
    OK(judder_profile_pause(profile));
    JUDDER_FREE("mesh", pool + 1);
    JUDDER_ALLOC("mesh", pool + 4, 10000);
    OK(judder_profile_resume(profile));
    JUDDER_FREE("mesh", pool + 4);
    JUDDER_ALLOC("text", pool + 5, 100000);
    OK(judder_profile_set_options(profile, NULL));
    JUDDER_ALLOC("mesh", pool + 6, 1000000);
    JUDDER_FREE_ALL("sound");
    OK(judder_profile_stop(profile));
    OK(judder_profile_start(profile));
    finish(profile);
    finish(plain);
}

static void refusals(void)
{
    struct judder_profile *profile = started("kept", NULL), *other;
    static char long_title[70000];
    memset(long_title, 'x', sizeof long_title - 1);
    zones("kept", 1);
    refuse(judder_profile_set_title(profile, long_title), "at most");
    refuse(judder_profile_new(&other, NULL, &(struct judder_profile_options){0}), "size");
    refuse(judder_profile_set_options(profile, OPTIONS(.hz = 10001)), "10000 Hz");
    refuse(judder_profile_set_options(profile, OPTIONS(.series = 1 << 30)), "newer");
    refuse(judder_profile_set_options(profile, OPTIONS(.duration_ns = -1)), "negative");
    refuse(
        judder_profile_self(&other, OPTIONS(.series = JUDDER_PROFILE_WAITS, .states = JUDDER_STATE_RUNNING)),
        "none");
    refuse(judder_profile_supply(profile, EVENT(NULL)), "name");
    refuse(judder_profile_supply(profile, EVENT("x", -1)), "lasts");
    refuse(judder_profile_supply(profile, EVENT("x", 1, 3)), "destination");
    refuse(judder_profile_supply(profile, EVENT("x", .start_ns = UINT64_MAX)), "future");
    refuse(judder_profile_save(profile, "missing/file"), "missing/file");
    refuse(judder_profile_save(profile, "/dev/full"), "No space");
    refuse(judder_profile_load(&other, "/proc/self/status"), "not a judder capture");
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, files.rlim_max});
    refuse(judder_profile_clear(profile), "Too many open files");
    refuse(judder_profile_copy(&other, profile), "Too many open files");
    setrlimit(RLIMIT_NOFILE, &files);
    zones("kept", 1);
    finish(profile);
}

int main(int argc, char **argv)
{
    SCENARIO(boundaries)
    SCENARIO(open_zones)
    SCENARIO(categories)
    SCENARIO(copies)
    SCENARIO(goes_on)
    SCENARIO(supplied)
    SCENARIO(numbers)
    SCENARIO(blocks)
    SCENARIO(refusals)
    return 2;
}
