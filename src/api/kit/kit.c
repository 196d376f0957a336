/* The public face of the layers below: opaque types, sized structs and defaults. */
#include "analysis/query/coverage.h"
#include "api/kit/capture.h"
#include "api/kit/options.h"
#include "api/kit/query.h"
#include "base/error.h"
#include "import/core/import.h"
#include "judder-kit.h"
#include "output/report/report.h"
#include "record/record.h"

#include <errno.h>
#include <limits.h>

struct judder_frames {
    struct selection selection; /* its capture and query may be gone */
};

const char *judder_version(void)
{
    return JUDDER_VERSION;
}

const char *judder_last_error(void)
{
    return error_message();
}

int judder_record(const struct judder_record_options *options, int *program_status)
{
    struct judder_record_options known = {0};
    int rc = options_copy(&known, sizeof known, options, offsetof(struct judder_record_options, duration_ns));
    return rc < 0 ? rc : record_run(&known, program_status ? program_status : &(int){0}, NULL);
}

int judder_capture_open(struct judder_capture **out, const char *path)
{
    return judder_capture_open_with(out,
                                    &(struct judder_open_options){sizeof(struct judder_open_options),
                                                                  .paths = (const char *[]){path, NULL}});
}

int judder_capture_open_with(struct judder_capture **out, const struct judder_open_options *options)
{
    struct capture *capture;
    struct judder_open_options known = {0};
    int rc = options_copy(&known, sizeof known, options, offsetof(struct judder_open_options, format));
    if (rc < 0 || (rc = import_open(&capture, &known)) < 0)
        return rc;
    *out = memory_zeroed(1, sizeof **out);
    (*out)->capture = capture;
    return 0;
}

int judder_capture_update(struct judder_capture *capture)
{
    return capture_update(capture->capture, INT_MAX);
}

int judder_capture_has_ended(const struct judder_capture *capture)
{
    return capture->capture->has_ended;
}

void judder_capture_close(struct judder_capture *capture)
{
    if (capture)
        capture_close(capture->capture);
    free(capture);
}

struct judder_query *judder_query_new(void)
{
    return memory_zeroed(1, sizeof(struct judder_query));
}

int judder_query_set(struct judder_query *query, const char *option, const char *value)
{
    int rc = query_set(&query->query, option, value);
    if (rc >= 0)
        array_push(&query->settings,
                   (struct setting){string_copy(option), value ? string_copy(value) : NULL});
    return rc;
}

struct judder_query *query_join(const struct judder_query *first, const struct judder_query *second)
{
    struct judder_query *joined = judder_query_new();
    const struct judder_query *parts[] = {first, second};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (size_t at = 0; parts[i] && at < parts[i]->settings.count; at++)
            judder_query_set(joined, parts[i]->settings.items[at].option, parts[i]->settings.items[at].value);
    return joined;
}

/* A list holds all its values, and any other option its last. */
static bool has_setting(const struct judder_query *query, const struct setting *wanted, bool is_list)
{
    for (size_t at = query->settings.count; at--;) {
        const struct setting *own = &query->settings.items[at];
        if (strcmp(own->option, wanted->option) != 0)
            continue;
        bool is_same = !own->value || !wanted->value || !strcmp(own->value, wanted->value);
        if (is_same || !is_list)
            return is_same;
    }
    return false;
}

bool query_holds(const struct judder_query *query, const struct judder_query *added, const char *option)
{
    bool is_list = option_find(query_options, option)->type == OPTION_LIST;
    array_each (setting, &added->settings)
        if (!strcmp(setting->option, option) && has_setting(added, setting, is_list) &&
            !has_setting(query, setting, is_list))
            return false;
    return true;
}

void judder_query_free(struct judder_query *query)
{
    if (!query)
        return;
    array_each (setting, &query->settings) {
        free(setting->option);
        free(setting->value);
    }
    array_free(&query->settings);
    query_free(&query->query);
    free(query);
}

int judder_report(struct judder_capture *capture, const char *name, const struct judder_query *query,
                  FILE *results, FILE *warnings)
{
    const struct report_kind *kind;
    int rc = report_find(name, &kind);
    return rc < 0 ? rc : report_run(kind, capture->capture, query_or_defaults(query), results, warnings);
}

int judder_frames_find(struct judder_frames **out, struct judder_capture *capture,
                       const struct judder_query *query)
{
    struct selection selection;
    int rc = selection_make(&selection, capture->capture, query_or_defaults(query), true);
    if (rc < 0)
        return rc;
    *out = memory_zeroed(1, sizeof **out);
    (*out)->selection = selection;
    return 0;
}

size_t judder_frames_count(const struct judder_frames *frames)
{
    return frames->selection.numbers.count;
}

size_t judder_frames_index(const struct judder_frames *frames, size_t position)
{
    return position < judder_frames_count(frames) ? frames->selection.numbers.items[position] : SIZE_MAX;
}

int64_t judder_frames_start_ns(const struct judder_frames *frames, size_t position)
{
    return position < judder_frames_count(frames) ? selected_frame(&frames->selection, position)->start_ns
                                                  : -1;
}

int64_t judder_frames_duration_ns(const struct judder_frames *frames, size_t position)
{
    return position < judder_frames_count(frames) ? selected_frame(&frames->selection, position)->duration_ns
                                                  : -1;
}

int judder_frames_has_detail(const struct judder_frames *frames, size_t position)
{
    return position < judder_frames_count(frames) &&
           frame_has_detail(&frames->selection.kept, selected_frame(&frames->selection, position));
}

size_t judder_frames_worst(const struct judder_frames *frames)
{
    return selection_worst(&frames->selection);
}

void judder_frames_free(struct judder_frames *frames)
{
    if (frames)
        selection_free(&frames->selection);
    free(frames);
}
