/* pprof's protocol buffer, in gzip. Joined messages merge, so each record is packed as a profile of its own.
 */
#include "output/export/export.h"
#include "output/export/outline.h"
#include "pprof.pb-c.h"

#include <math.h>
#include <zlib.h>

enum {
    GZIP_WINDOW = 15 + 16,
    MEMORY_LEVEL = 8,
};

struct packer {
    ProtobufCBuffer buffer;
    z_stream gzip;
    FILE *to;
    const struct outline *outline;
    struct intern strings, functions;
    struct map mappings;
    long double sums[SIDES][2]; /* of the counts and weights so far */
    bool has_fractions;
};

static void compress_bytes(struct packer *packer, const uint8_t *bytes, size_t length, int flush)
{
    packer->gzip.next_in = (uint8_t *)bytes;
    packer->gzip.avail_in = (unsigned)length;
    do {
        uint8_t out[16384];
        packer->gzip.next_out = out;
        packer->gzip.avail_out = sizeof out;
        deflate(&packer->gzip, flush);
        fwrite(out, 1, sizeof out - packer->gzip.avail_out, packer->to);
    } while (!packer->gzip.avail_out);
}

static void append(ProtobufCBuffer *buffer, size_t length, const uint8_t *bytes)
{
    compress_bytes((struct packer *)buffer, bytes, length, Z_NO_FLUSH);
}

static void pack(struct packer *packer, Pprof__Profile part)
{
    protobuf_c_message_pack_to_buffer(&part.base, &packer->buffer);
}

#define HEADER(name) PROTOBUF_C_MESSAGE_INIT(&pprof__##name##__descriptor)

static int64_t string_of(struct packer *packer, const char *text)
{
    uint32_t next = intern_count(&packer->strings), number = intern_string(&packer->strings, text);
    if (number == next)
        pack(packer, (Pprof__Profile){HEADER(profile), .n_strings = 1,
                                      .strings = &(ProtobufCBinaryData){strlen(text), (uint8_t *)text}});
    return number;
}

static int64_t table_string(struct packer *packer, uint32_t text)
{
    return string_of(packer, stats_text(packer->outline->stats, text));
}

/* A mapping says that its functions have their names, or pprof would look for the file. */
static uint32_t mapping_of(struct packer *packer, uint32_t module)
{
    if (!map_get(&packer->mappings, module)) {
        Pprof__Mapping mapping = {HEADER(mapping), packer->mappings.count + 1, table_string(packer, module),
                                  true};
        map_put(&packer->mappings, module, (uint32_t)mapping.id);
        pack(packer,
             (Pprof__Profile){HEADER(profile), .n_mappings = 1, .mappings = (Pprof__Mapping *[]){&mapping}});
    }
    return map_get(&packer->mappings, module);
}

static uint64_t location_of(struct packer *packer, const struct outline_node *node)
{
    uint32_t next = intern_count(&packer->functions), id = outline_function(&packer->functions, node);
    if (id != next)
        return id;
    /* Without a linker's name, pprof leaves the name as it is. */
    Pprof__Function function = {HEADER(function), id, string_of(packer, node->name), 0, 0};
    function.file = table_string(packer, node->row->file);
    Pprof__Line line = {HEADER(line), id, node->row->line};
    Pprof__Location location = {HEADER(location),        id, mapping_of(packer, node->row->category), 0, 1,
                                (Pprof__Line *[]){&line}};
    pack(packer,
         (Pprof__Profile){HEADER(profile), .n_locations = 1, .locations = (Pprof__Location *[]){&location},
                          .n_functions = 1, .functions = (Pprof__Function *[]){&function}});
    return id;
}

/* What one value loses by rounding goes to the next, so the total stays. */
static int64_t whole_part(long double *sum, long double amount)
{
    long double before = roundl(*sum);
    return (int64_t)(roundl(*sum += amount) - before);
}

/* pprof's own form of a diff has the old side negated and labelled. */
static void pack_sample(struct packer *packer, const u32_array *path, enum side side)
{
    const struct stats *stats = packer->outline->stats;
    const struct outline_node *nodes = packer->outline->nodes.items, *leaf = &nodes[*array_last(path)],
                              *group = &nodes[*path->items];
    Pprof__Label labels[3], *pointers[] = {&labels[0], &labels[1], &labels[2]};
    int64_t sign = side == SIDE_OLD ? -1 : 1;
    int64_t values[] = {sign * whole_part(&packer->sums[side][0], leaf->hits[side]),
                        sign * whole_part(&packer->sums[side][1], leaf->self[side])};
    Pprof__Sample sample = {HEADER(sample), 0, memory_zeroed(path->count, sizeof(uint64_t)), 2, values, 0,
                            pointers};
    packer->has_fractions |= leaf->self[side] != floorl(leaf->self[side]);
    for (size_t at = path->count; at > (stats->by != BY_NOTHING); at--)
        sample.locations[sample.n_locations++] = location_of(packer, &nodes[path->items[at - 1]]);
    const char *texts[][2] = {{grouping_names[stats->by], stats->by ? group->name : NULL},
                              {"pprof::base", side == SIDE_OLD ? "true" : NULL}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!texts[i][1])
            continue;
        int64_t key = string_of(packer, texts[i][0]);
        labels[sample.n_labels++] = (Pprof__Label){HEADER(label), key, string_of(packer, texts[i][1]), 0};
    }
    if (stats->by == BY_THREAD && group->row->tid != NO_NUMBER)
        labels[sample.n_labels++] =
            (Pprof__Label){HEADER(label), string_of(packer, "tid"), 0, group->row->tid};
    pack(packer, (Pprof__Profile){HEADER(profile), .n_samples = 1, .samples = (Pprof__Sample *[]){&sample}});
    free(sample.locations);
}

static void pack_types(struct packer *packer)
{
    const struct stats *stats = packer->outline->stats;
    const char *series = *stats->series && strcmp(stats->series, "count") != 0 ? stats->series : "weight";
    pack(packer, (Pprof__Profile){HEADER(profile), .n_strings = 1,
                                  .strings = &(ProtobufCBinaryData){0, (uint8_t *)""}});
    int64_t count = string_of(packer, "count"), name = string_of(packer, series),
            unit = string_of(packer, strcmp(stats->unit, "ns") != 0 ? stats->unit : "nanoseconds");
    Pprof__ValueType counts = {HEADER(value_type), count, count}, weights = {HEADER(value_type), name, unit};
    pack(packer, (Pprof__Profile){HEADER(profile), 2, (Pprof__ValueType *[]){&counts, &weights},
                                  .default_type = name});
}

static void write_pprof(const struct outline *outline, struct report *report)
{
    struct packer packer = {{append}, .to = report->results, .outline = outline};
    if (deflateInit2(&packer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        memory_run_out();
    pack_types(&packer);
    u32_array path = {0};
    for (uint32_t node = 1; node < outline->nodes.count; node++) {
        path.count = outline->nodes.items[node].level - 1;
        array_push(&path, node);
        for (enum side side = 0; side < SIDES; side++)
            if (outline->nodes.items[node].self[side] + outline->nodes.items[node].hits[side] > 0)
                pack_sample(&packer, &path, side);
    }
    compress_bytes(&packer, NULL, 0, Z_FINISH);
    if (packer.has_fractions && strcmp(outline->stats->unit, "ns") != 0)
        report_warn(report, "pprof holds only whole numbers, so the weights were rounded");
    deflateEnd(&packer.gzip);
    array_free(&path);
    intern_free(&packer.strings);
    intern_free(&packer.functions);
    map_free(&packer.mappings);
}

/* Other writers put their strings last, and pack_types() puts these two first. */
static bool wrote_pprof(const char *head, size_t bytes)
{
    static const uint8_t start[] = {0x32, 0, 0x32, 5, 'c', 'o', 'u', 'n', 't'};
    uint8_t plain[sizeof start] = {0};
    z_stream gzip = {.next_in = (uint8_t *)head,
                     .avail_in = (unsigned)bytes,
                     .next_out = plain,
                     .avail_out = sizeof plain};
    if (inflateInit2(&gzip, GZIP_WINDOW) != Z_OK)
        return false;
    inflate(&gzip, Z_SYNC_FLUSH);
    inflateEnd(&gzip);
    return !memcmp(plain, start, sizeof start);
}

const struct exporter pprof_exporter = {"pprof",   {".pprof", ".pb.gz", ".pprof.gz"}, true,
                                        BY_THREAD, .write_stacks = write_pprof,       .wrote = wrote_pprof};
