/* Plays a program that writes any events at all and scribbles on its arena, while the recorder drains that.
 * The input is a script of numbers, and the capture must come out sound. Time and processes are made up, so
 * that a script always has the same result. */
#include "capture/read/reader.h"
#include "fuzz.h"
#include "record/runtimes/jvm/java_events.h"
#include "record/sources/calls/traced_calls.h"
#include "record/sources/probe/drain.h"

#include <errno.h>
#include <time.h>

enum {
    STREAMS = 6,
    CHUNKS_PER_STREAM = 4,
    NAMES = 8,
    MAX_BODY_WORDS = 15,
    ORIGIN_NS = 1000,
};

enum step {
    STEP_RECORD,
    STEP_SHORT_ZONE,
    STEP_ROUND,
    STEP_NEXT_CHUNK,
    STEP_END_STREAM,
    STEP_END_PROCESS,
    STEP_PAUSE_ALL,
    STEP_SCRIBBLE,
    STEPS
};

/* The script's first number. */
enum {
    WITH_CALLS = 1 << 0,
    WITH_LEAST_DURATION = 1 << 1,
    WITHOUT_BLOCKS = 1 << 2,
    WITHOUT_LOCKS = 1 << 3,
    WITH_SAMPLED_BLOCKS = 1 << 4,
    WITH_JAVA = 1 << 5,
};

static struct wire_arena *arena;
static _Thread_local int64_t now_ns; /* 0: the real time */
static pid_t ended_pid;

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    *time = (struct timespec){now_ns / 1000000000, now_ns % 1000000000};
    return now_ns ? 0 : __real_clock_gettime(clock, time);
}

int __wrap_kill(pid_t pid, int signal)
{
    (void)signal;
    errno = ESRCH;
    return pid == ended_pid ? -1 : 0;
}

/* Stream n starts in chunk n + 1, and each of its chunks lies STREAMS after the one before. */
static void set_up_arena(void)
{
    static const char texts[] = "name00:00 0 [vdso]";
    static const struct wire_name names[NAMES] = {
        {0},
        {.length = 4},
        {.length = 3, .file = WIRE_FIRST_NAME + 1, .category = WIRE_FIRST_NAME + 1, .line = 7},
        {.length = 2},
        {.text_offset = 4, .length = sizeof texts - 5},
        {.file = WIRE_FIRST_NAME + 4, .category = WIRE_PLACE, .line = 0x900},
        {.file = WIRE_FIRST_NAME + 4, .category = WIRE_PLACE, .line = 0xa00},
        {.file = WIRE_FIRST_NAME + 1, .category = WIRE_PLACE},
    };
    static const enum wire_slot_kind kinds[STREAMS] = {[3] = WIRE_SLOT_FIBER, [4] = WIRE_SLOT_SHARED};
    arena =
        mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    memset(arena->free_slots, 0xff, sizeof arena->free_slots);
    arena->free_slots[0] <<= STREAMS;
    memcpy(arena->name_text, texts, sizeof texts);
    memcpy(arena->names + WIRE_FIRST_NAME, names, sizeof names);
    arena->header.name_count = NAMES - 1;
    struct process_tracks own;
    process_tracks_start(&own, NULL);
    for (uint32_t i = 0; i < STREAMS; i++)
        arena->slots[i] = (struct wire_slot){WIRE_SLOT_LIVE,         kinds[i], 1 + i / 5,
                                             INT32_MAX - (int)i / 5, 1 + i,    own.own_pid_namespace,
                                             .first_chunk = 1 + i};
}

static void append(uint32_t chunk_number, const uint32_t *words, uint32_t count)
{
    struct wire_chunk *chunk = wire_chunk(arena, chunk_number);
    if (chunk->used > wire_chunk_words(chunk_number) - count)
        return;
    memcpy(chunk->words + chunk->used, words, count * sizeof *words);
    chunk->used += count;
}

static void append_record(uint32_t chunk_number, struct cursor *script)
{
    uint32_t words[sizeof(struct wire_record) / 4 + MAX_BODY_WORDS];
    struct wire_record record = {.head = (uint32_t)cursor_get(script) % WIRE_FIRST_NAME};
    record.name = (uint32_t)cursor_get(script);
    record.ticks = (uint64_t)now_ns + (uint64_t)unfold_sign(cursor_get(script));
    uint32_t count = sizeof record / 4;
    for (uint64_t left = cursor_get(script) % (MAX_BODY_WORDS + 1); left; left--)
        words[count++] = (uint32_t)cursor_get(script);
    record.head |= count << 16;
    memcpy(words, &record, sizeof record);
    append(chunk_number, words, count);
}

static void scribble(uint32_t chunk_number, struct cursor *script)
{
    const struct {
        void *start;
        size_t bytes;
    } parts[] = {{&arena->header, sizeof arena->header},
                 {arena->free_slots, sizeof *arena->free_slots},
                 {arena->slots, STREAMS * sizeof *arena->slots},
                 {arena->names + WIRE_FIRST_NAME, NAMES * sizeof *arena->names},
                 {wire_chunk(arena, chunk_number), WIRE_SMALL_BYTES}};
    size_t part = cursor_get(script) % COUNT_OF(parts), word = cursor_get(script) % (parts[part].bytes / 4);
    ((uint32_t *)parts[part].start)[word] = (uint32_t)cursor_get(script);
}

struct recorder {
    struct timebase timebase;
    struct writer *writer;
    struct sampled *sampled;
    struct traced_calls *calls;
    struct drain *drain;
    bool is_paused;
};

static void run_round(struct recorder *recorder)
{
    drain_round(recorder->drain);
    int64_t limit_ns = timebase_limit_ns(&recorder->timebase);
    traced_calls_round(recorder->calls, limit_ns);
    sampled_round(recorder->sampled, limit_ns);
    drain_announce(recorder->drain);
    sampled_flush(recorder->sampled);
    require(writer_flush(recorder->writer, limit_ns) >= 0, "the recording failed");
}

static void play(struct recorder *recorder, struct cursor *script)
{
    uint32_t links[STREAMS] = {0};
    while (script->left && !script->broken) {
        uint64_t number = cursor_get(script);
        uint32_t stream = number / STEPS % STREAMS, chunk = 1 + stream + links[stream] * STREAMS;
        now_ns += 100;
        switch (number % STEPS) {
        case STEP_RECORD:
            append_record(chunk, script);
            break;
        case STEP_SHORT_ZONE:
            append(chunk, &(uint32_t){(uint32_t)cursor_get(script)}, 1);
            break;
        case STEP_ROUND:
            now_ns += (int64_t)(cursor_get(script) % 100000000);
            run_round(recorder);
            break;
        case STEP_NEXT_CHUNK:
            links[stream] = (links[stream] + 1) % CHUNKS_PER_STREAM;
            wire_chunk(arena, chunk)->next = 1 + stream + links[stream] * STREAMS;
            break;
        case STEP_END_STREAM:
            arena->slots[stream].end_ticks = (uint64_t)now_ns;
            arena->slots[stream].state = WIRE_SLOT_ENDED;
            break;
        case STEP_END_PROCESS:
            ended_pid = arena->slots[stream].pid;
            break;
        case STEP_PAUSE_ALL:
            run_round(recorder);
            recorder->is_paused = !recorder->is_paused;
            writer_set_paused(recorder->writer, recorder->is_paused, timebase_limit_ns(&recorder->timebase));
            break;
        default:
            scribble(chunk, script);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct cursor script = {.at = bytes, .left = length};
    uint64_t settings = cursor_get(&script);
    struct judder_record_options options = {.call_min_ns = settings & WITH_LEAST_DURATION ? 200 : 0};
    static struct recorder recorder;
    now_ns = ORIGIN_NS;
    ended_pid = 0;
    set_up_arena();
    struct sampler *sampler = sampler_new_passive();
    recorder = (struct recorder){.writer = writer_open(file_with("", 0), "capture", STEP_NS)};
    timebase_start(&recorder.timebase, false);
    recorder.sampled = sampled_open(sampler, &(struct sampler_reach){0}, recorder.writer, ORIGIN_NS);
    recorder.calls = settings & WITH_CALLS ? traced_calls_open(&options, sampler, recorder.writer) : NULL;
    recorder.drain = drain_open(arena, &recorder.timebase, recorder.writer, recorder.sampled);
    struct wire_wishes record_flags = {!(settings & WITHOUT_BLOCKS), !(settings & WITHOUT_LOCKS),
                                       .sampling_bytes = settings & WITH_SAMPLED_BLOCKS ? 64 : 0};
    struct java_settings java_settings = {JAVA_WANTS_LOCKS | JAVA_WANTS_CALLS, 10000000, 10000000, 64,
                                          "tick"};
    struct pipeline pipeline = {recorder.writer, recorder.drain, .sampled = recorder.sampled};
    struct java_events *java = settings & WITH_JAVA
                                   ? java_events_open(&options, &java_settings, &pipeline, &recorder.timebase)
                                   : NULL;
    drain_apply_record_flags(recorder.drain, java ? (struct wire_wishes){0} : record_flags);
    drain_trace_calls(recorder.drain, recorder.calls);

    play(&recorder, &script);

    now_ns += 1000000;
    drain_close(recorder.drain);
    int64_t end_ns = timebase_limit_ns(&recorder.timebase);
    sampler_finish_names(sampler);
    sampled_finish(recorder.sampled, end_ns);
    traced_calls_close(recorder.calls);
    if (java)
        java_events_finish(java, recorder.writer);
    require(writer_finish(recorder.writer, end_ns) >= 0, "the recording failed");
    sampled_free(recorder.sampled);
    java_events_free(java);
    agent_readers_free(&pipeline.agents);
    writer_free(recorder.writer);
    sampler_free(sampler);
    munmap(arena, sizeof *arena);
    now_ns = 0;

    struct capture *capture;
    require(capture_open(&capture, file_path()) >= 0 && capture->is_complete, "the capture is not complete");
    require_sound(capture);
    capture_close(capture);
    return 0;
}
