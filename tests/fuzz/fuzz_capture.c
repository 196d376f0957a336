/* Reads a capture through every report and export. They may refuse it, but not crash, hang or fill the
 * memory. A byte after the last block picks one of them, which is quicker. */
#include "analysis/query/selection.h"
#include "api/kit/capture.h"
#include "api/kit/query.h"
#include "api/self_profile/numbers.h"
#include "fuzz.h"
#include "import/symbols/stripped_modules.h"
#include "output/view_model/timeline.h"

#include <judder-kit.h>

/* A command, or after ">" a format of `convert`, and its options. */
static const char *const commands[] = {
    "info",
    "info format=json frames=1-2",
    "frames",
    "frames format=json frame-depth=1",
    "frames format=csv frame-depth=2 lockstep",
    "frames frame-thread=all frame-source=probe",
    "why",
    "why budget=1ns format=json limit=3",
    "why frame=1 frame-depth=1",
    "stats columns=+p99,min",
    "stats view=tree by=thread format=json limit=50",
    "stats view=bottom-up by=frame format=csv limit=200",
    "stats view=callers name=* frames=1-3 unit=percent",
    "stats view=lines of=samples by=zone",
    "stats view=stacks of=waits fold-system slow",
    "stats view=tree of=allocs by=frame depth=2",
    "stats view=objects of=allocs",
    "stats of=peak by=type",
    "stats of=leaks by=zone",
    "stats of=temporary hide=m*",
    "stats of=locks by=holder",
    "heap",
    "heap format=json frames=1-3",
    "log",
    "log format=json frames=1-2 limit=200",
    "diff old-frames=0-1 new-frames=2-3",
    "diff old-frames=0-1 new-frames=2-3 of=samples view=tree format=json",
    "check",
    "navigate",
    "navigate frame-depth=1",
    "timeline",
    ">judder frames=1-2",
    ">judder slow frame-depth=1",
    ">chrome",
    ">pprof of=allocs",
    ">folded of=waits",
    ">speedscope depth=200",
    ">svg",
    ">svg old-frames=0-1 new-frames=2-3",
    "stats",
    "stats view=tree of=allocs by=thread limit=50",
    "stats of=waits path=main thread=game",
    "stats view=objects of=allocs type=malloc",
    "why format=csv frame-zone=update",
    "log path=update time=1ms-9ms",
    "numbers",
    "why frame-source=loop",
    "frames frame-source=loop format=json frame-thread=all",
    "navigate frame-source=loop",
    ">judder frame-source=loop frames=1-5",
    "why frame-source=request budget=1ms",
};

static FILE *nowhere;

static void check(struct judder_capture *capture, const struct judder_query *query)
{
    struct judder_check *check = judder_check_new();
    static const char *const budgets[] = {"p99<=1ms", "step: max call<=1ms", "update: allocs=0",
                                          "tick: total<=1ms"};
    for (size_t i = 0; i < COUNT_OF(budgets); i++)
        require(!judder_check_set(check, "budget", budgets[i]), budgets[i]);
    judder_check_set(check, "baseline", file_path());
    judder_check_run(check, capture, query, nowhere, nowhere);
    judder_check_free(check);
}

static void navigate(struct judder_capture *capture, const struct judder_query *query)
{
    struct judder_navigator *navigator;
    if (judder_navigator_new(&navigator, capture, query) < 0)
        return;
    judder_navigator_update(navigator);
    judder_navigator_go_to_worst(navigator);
    for (size_t thread = 0; judder_navigator_thread(navigator, thread); thread++)
        judder_navigator_zone(navigator, thread, 0);
    judder_navigator_previous_spike(navigator);
    judder_navigator_free(navigator);
}

static void draw_timeline(struct judder_capture *capture, const struct judder_query *query)
{
    struct selection selection;
    if (selection_make(&selection, capture->capture, &query->query, true) < 0)
        return;
    struct tiles tiles = {0};
    struct json *json = json_begin(nowhere);
    timeline_write(&(struct timeline_request){capture->capture,
                                              &selection.frames,
                                              &tiles,
                                              {0, capture->capture->duration_ns + 1},
                                              .width = 100,
                                              .depth = 8},
                   json);
    json_finish(json);
    tiles_free(&tiles);
    selection_free(&selection);
}

static void show_own_numbers(struct capture *capture, const struct judder_query *query)
{
    struct judder_stats *stats;
    if (!capture->numbers.type || !capture_load(capture, &capture->numbers, &capture->contents) ||
        numbers_decode(&stats, capture->contents.columns, query) < 0)
        return;
    judder_stats_write(stats, NULL, NULL, 0, nowhere);
    judder_stats_free(stats);
}

static void run(struct judder_capture *capture, const char *command)
{
    struct judder_query *query = judder_query_new();
    char *words = string_copy(command), *rest = words, *name = strsep(&rest, " ");
    for (char *value; (value = strsep(&rest, " "));) {
        const char *option = strsep(&value, "=");
        require(!judder_query_set(query, option, value), command);
    }
    if (!strcmp(name, "check"))
        check(capture, query);
    else if (!strcmp(name, "navigate"))
        navigate(capture, query);
    else if (!strcmp(name, "timeline"))
        draw_timeline(capture, query);
    else if (!strcmp(name, "numbers"))
        show_own_numbers(capture->capture, query);
    else if (*name == '>')
        judder_export(capture, name + 1, query, nowhere, nowhere);
    else
        judder_report(capture, name, query, nowhere, nowhere);
    free(words);
    judder_query_free(query);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    nowhere = nowhere ? nowhere : fopen("/dev/null", "w");
    file_with(bytes, length);
    struct judder_capture opened;
    if (capture_open(&opened.capture, file_path()) < 0)
        return 0;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (opened.capture->next_offset + 1 != length || i == bytes[length - 1] % COUNT_OF(commands))
            run(&opened, commands[i]);
    stripped_modules modules = stripped_modules_list(opened.capture);
    stripped_modules_free(&modules);
    capture_close(opened.capture);
    return 0;
}
