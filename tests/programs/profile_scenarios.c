/* Records itself in many ways, and saves each profile under its title for the test to read. */
#include "scenarios.h"

#include <dirent.h>
#include <errno.h>
#include <judder-kit.h>
#include <judder.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define OK(call) \
    ((call) >= 0 ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, judder_last_error()), _exit(99)))
#define OPTIONS(...) \
    (&(struct judder_profile_options){.size = sizeof(struct judder_profile_options), __VA_ARGS__})
#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EVENT(...) \
    (&(struct judder_supplied_event){.size = sizeof(struct judder_supplied_event), __VA_ARGS__})

static atomic_bool is_done;

static struct judder_profile *made(const char *title, const struct judder_profile_options *options)
{
    struct judder_profile *profile;
    OK(judder_profile_new(&profile, title, options));
    return profile;
}

static struct judder_profile *started(const char *title, const struct judder_profile_options *options)
{
    struct judder_profile *profile = made(title, options);
    OK(judder_profile_start(profile));
    return profile;
}

static void finish(struct judder_profile *profile)
{
    OK(judder_profile_stop(profile));
    OK(judder_profile_save(profile, judder_profile_title(profile)));
    judder_profile_free(profile);
}

static void zones(const char *name, int count)
{
    for (int i = 0; i < count; i++) {
        JUDDER_ZONE_DYNAMIC(name);
    }
}

static void frames(const char *name, int count)
{
    JUDDER_FRAME();
    for (int i = 0; i < count; i++) {
        zones(name, 1);
        JUDDER_FRAME();
    }
}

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

static int state(struct judder_profile *profile)
{
    return judder_profile_is_active(profile) + judder_profile_is_recording(profile);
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

static void refuse(int rc, const char *words)
{
    if (rc >= 0 || !strstr(judder_last_error(), words))
        fprintf(stderr, "%d and \"%s\" instead of \"%s\"\n", rc, judder_last_error(), words), _exit(99);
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

static int64_t cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin(int64_t ns)
{
    for (int64_t end_ns = cpu_ns() + ns; cpu_ns() < end_ns;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

#define WORK(function)                                \
    __attribute__((noipa)) static void function(void) \
    {                                                 \
        JUDDER_ZONE(#function);                       \
        spin(40000000);                               \
    }
WORK(work_unsampled)
WORK(work_sampled)
WORK(work_in_pause)
WORK(work_in_process_pause)
WORK(work_at_last)

static void *sleep_throughout(void *mutex)
{
    prctl(PR_SET_NAME, "sleeper");
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return NULL;
}

static void sampling(void)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_t sleeper = start_thread(sleep_throughout, &mutex);
    judder_thread_name("given name");
    struct judder_profile *fast = started("fast", NULL);
    work_unsampled();
    uint64_t series = JUDDER_PROFILE_ZONES | JUDDER_PROFILE_SAMPLES | JUDDER_PROFILE_WAITS;
    OK(judder_profile_set_options(fast, OPTIONS(.series = series)));
    struct judder_profile *slow = started("slow", OPTIONS(.series = JUDDER_PROFILE_SAMPLES, .hz = 100));
    work_sampled();
    OK(judder_profile_pause(fast));
    work_in_pause();
    OK(judder_profile_resume(fast));
    judder_pause();
    work_in_process_pause();
    judder_resume();
    OK(judder_profile_save(fast, "midway"));
    finish(fast);
    work_at_last();
    finish(slow);
    pthread_mutex_unlock(&mutex);
    pthread_join(sleeper, NULL);
}

static void forking(void)
{
    struct judder_profile *done = started("done", NULL);
    zones("early", 1);
    OK(judder_profile_stop(done));
    uint64_t series = JUDDER_PROFILE_ZONES | JUDDER_PROFILE_SAMPLES;
    struct judder_profile *profile = started("parent", OPTIONS(.series = series));
    zones("before fork", 1);
    int holder[2];
    REQUIRE(!pipe(holder));
    pid_t child = fork();
    if (!child) {
        close(holder[1]);
        zones("unrecorded", 1);
        REQUIRE(state(profile) == 0);
        OK(judder_profile_set_title(done, "inherited"));
        finish(done);
        OK(judder_profile_set_title(profile, "child"));
        OK(judder_profile_start(profile));
        work_sampled();
        finish(profile);
        _exit((int)read(holder[0], holder, 1));
    }
    zones("after fork", 1);
    finish(done);
    finish(profile);
    /* The child must not keep the parent's probe locked once the consumer has left. */
    while (*judder_gate)
        usleep(10000);
    profile = started("later", NULL);
    zones("later", 1);
    finish(profile);
    close(holder[1]);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static void while_recorded(void)
{
    struct judder_profile *profile = made("own", NULL);
    frames("before", 2);
    reach("ready");
    zones("tried", 1);
    REQUIRE(judder_profile_start(profile) == -EBUSY && state(profile) == 0);
    refuse(-1, "another recorder");
    OK(judder_profile_set_options(profile, OPTIONS(.series = JUDDER_PROFILE_SAMPLES)));
    OK(judder_profile_start(profile));
    REQUIRE(judder_profile_set_options(profile, NULL) == -EBUSY && state(profile) == 2);
    work_sampled();
    finish(profile);
    zones("after", 1);
}

static void before_attaching(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    struct judder_profile *profile = started("own", NULL);
    zones("own", 1);
    reach("active");
    zones("own", 1);
    finish(profile);
    while (*judder_gate)
        usleep(10000);
    reach("idle");
    while (!*judder_gate)
        usleep(1000);
    zones("foreign", 3);
}

static struct judder_profile *shared;

static void *meddle(void *number)
{
    int (*const changes[])(struct judder_profile *) = {judder_profile_start,  judder_profile_pause,
                                                       judder_profile_resume, judder_profile_clear,
                                                       judder_profile_stop,   judder_profile_flush};
    char title[] = {'t', (char)('0' + (intptr_t)number), 0};
    struct judder_profile *own = started(title, NULL), *copy;
    unsigned seed = (unsigned)(intptr_t)number;
    for (int i = 0; i < 60; i++) {
        zones(title, 50);
        int rc = changes[rand_r(&seed) % 6](shared);
        REQUIRE(rc == 0 || rc == -EINVAL);
        OK(judder_profile_set_options(
            shared, OPTIONS(.duration_ns = rand_r(&seed) % 3 * 500000, .series = 1 + i % 3)));
        OK(judder_profile_supply(shared, EVENT(title, 10)));
        OK(judder_profile_copy(&copy, shared));
        judder_profile_free(copy);
    }
    finish(own);
    return NULL;
}

static void threads(void)
{
    shared = started("shared", NULL);
    pthread_t meddlers[4];
    for (intptr_t i = 0; i < 4; i++)
        meddlers[i] = start_thread(meddle, (void *)i);
    for (int i = 0; i < 4; i++)
        pthread_join(meddlers[i], NULL);
    finish(shared);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void cycles(void)
{
    int descriptors = count_entries("/proc/self/fd"), tasks = count_entries("/proc/self/task");
    for (int i = 0; i < 200; i++) {
        struct judder_profile *profile = started("cycle", NULL);
        zones("once", 1);
        finish(profile);
    }
    while (count_entries("/proc/self/task") > tasks)
        usleep(10000);
    REQUIRE(count_entries("/proc/self/fd") == descriptors && !*judder_gate);
    FILE *maps = fopen("/proc/self/maps", "r");
    int arenas = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);)
        arenas += strstr(line, "judder-control") != NULL;
    fclose(maps);
    REQUIRE(arenas < 10);
    started("left running at exit", OPTIONS(.series = JUDDER_PROFILE_SAMPLES));
}

int main(int argc, char **argv)
{
    SCENARIO(boundaries)
    SCENARIO(open_zones)
    SCENARIO(categories)
    SCENARIO(copies)
    SCENARIO(supplied)
    SCENARIO(blocks)
    SCENARIO(refusals)
    SCENARIO(sampling)
    SCENARIO(forking)
    SCENARIO(while_recorded)
    SCENARIO(before_attaching)
    SCENARIO(threads)
    SCENARIO(cycles)
    return 2;
}
