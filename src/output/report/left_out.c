#include "output/report/left_out.h"

#include "base/units.h"

#include <inttypes.h>
#include <stdarg.h>

enum {
    NAMED_STRETCHES = 3
};

struct left_out left_out_of(struct selection *selection)
{
    if (!selection->is_thinned)
        return (struct left_out){0};
    selection_find_frames(selection);
    return (struct left_out){selection->capture, coverage_of(selection)};
}

void left_out_write_json(struct report *report, const char *key, const struct left_out *left_out)
{
    static const char *const covered_names[] = {"kept", "frames", "totals"};
    const struct coverage *coverage = &left_out->coverage;
    struct json *json = report->json;
    if (!left_out->capture || !json)
        return;
    json_open_object(json, key);
    json_string(json, "covers", covered_names[report->covers]);
    json_integer(json, "kept_ns", coverage->kept_ns);
    json_integer(json, "left_out_ns", coverage->left_out_ns);
    json_integer(json, "totals_until_ns", coverage->totals_ns);
    json_integer(json, "frames", (int64_t)coverage->frames);
    json_integer(json, "detailed_frames", (int64_t)coverage->detailed_frames);
    json_integer(json, "averaged_frames", (int64_t)coverage->averaged_frames);
    json_integer(json, "stretches", (int64_t)coverage->kept.count);
    json_open_array(json, "kept");
    for (size_t i = 0; i < report_row_limit(report, coverage->kept.count, 0); i++) {
        const struct interval *stretch = &coverage->kept.items[i];
        json_open_object(json, NULL);
        json_integer(json, "start_ns", stretch->start_ns);
        json_integer(json, "end_ns", stretch->end_ns);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

/* As the user would have typed it. */
static struct spelled spell_cap(uint64_t bytes)
{
    const char *suffix = " KMG";
    for (; suffix[1] && bytes && bytes % 1024 == 0; suffix++)
        bytes /= 1024;
    struct spelled spelled;
    snprintf(spelled.text, sizeof spelled.text, "%" PRIu64 "%.*s", bytes, *suffix != ' ', suffix);
    return spelled;
}

static char *spell_reason(const struct capture *capture)
{
    const char *slow = capture_property(capture, PROPERTY_KEEP_SLOW),
               *cap = capture_property(capture, PROPERTY_MAX_SIZE);
    if (!slow && !cap)
        return string_copy("when it was recorded");
    struct spelled duration = spell_duration(slow ? MAX(strtoll(slow, NULL, 10), 0) : 0);
    return string_format("%s%s%s%s%s", slow ? "--keep-slow " : "",
                         !slow                  ? ""
                         : strcmp(slow, "auto") ? duration.text
                                                : slow,
                         slow && cap ? ", " : "", cap ? "--max-size " : "",
                         cap ? spell_cap(strtoull(cap, NULL, 10)).text : "");
}

__attribute__((format(printf, 2, 3))) static void tell(struct report *report, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sentence = string_format_list(format, arguments);
    va_end(arguments);
    (report_is(report, FORMAT_TEXT) && !report->is_export ? report_line : report_warn)(report, "%s",
                                                                                       sentence);
    free(sentence);
}

static char *spell_stretches(const interval_array *kept)
{
    if (!kept->count)
        return string_copy("");
    if (kept->count > NAMED_STRETCHES)
        return string_format(", in %s stretches that `judder info` lists", spell_count(kept->count).text);
    char *list = string_copy(":");
    array_each (stretch, kept) {
        char *longer =
            string_format("%s%s %.3f to %.3f s", list, stretch == kept->items ? "" : ",",
                          (double)stretch->start_ns / SECOND_NS, (double)stretch->end_ns / SECOND_NS);
        free(list);
        list = longer;
    }
    return list;
}

static void tell_what_is_covered(struct report *report, const struct left_out *left_out)
{
    const struct coverage *coverage = &left_out->coverage;
    if (report->covers == COVERS_KEPT && coverage->kept_ns)
        tell(report, "This covers only what was kept, which is no fair sample of the run.");
    else if (report->covers == COVERS_TOTALS && coverage->totals_ns >= left_out->capture->duration_ns)
        tell(report, "The totals are of the whole run all the same.");
    else if (report->covers == COVERS_TOTALS)
        tell(report, "The totals are of the whole run all the same, up to %s.",
             spell_duration(coverage->totals_ns).text);
    if (coverage->averaged_frames)
        tell(report,
             "To fit the size, %s of the shorter frames have only their mean time, so percentiles are rough.",
             spell_count(coverage->averaged_frames).text);
}

void left_out_tell(struct report *report, const struct left_out *left_out)
{
    const struct coverage *coverage = &left_out->coverage;
    if (!left_out->capture || !coverage->left_out_ns)
        return;
    char *reason = spell_reason(left_out->capture), *stretches = spell_stretches(&coverage->kept);
    if (!report->is_export)
        report_line(report, "%s", "");
    if (coverage->frames > coverage->detailed_frames)
        tell(report, "Detail was left out of %s of %s frame%s in %s (%s).",
             spell_count(coverage->frames - coverage->detailed_frames).text,
             spell_count(coverage->frames).text, plural(coverage->frames), left_out->capture->path, reason);
    else
        tell(report, "Detail was left out of %s%s (%s).", left_out->capture->path,
             coverage->frames ? ", but of no frame" : "", reason);
    if (coverage->kept_ns)
        tell(report, "It was kept for %s of %s%s.", spell_duration(coverage->kept_ns).text,
             spell_duration(coverage->kept_ns + coverage->left_out_ns).text, stretches);
    tell_what_is_covered(report, left_out);
    free(reason);
    free(stretches);
}
