/* The judder probe: zones, frames, values and messages, for C11 and C++17.
 *
 * The probe stays idle until a recorder asks for events. It never blocks (unless the recording is
 * --lossless), prints, calls malloc or changes errno. Any thread may use it at any time, also before main()
 * and in destructors, but not from a signal handler. Names and texts are copied when they are recorded.
 *
 * Define JUDDER_DISABLE to remove all of it, and the need to link. Arguments are then not evaluated, and
 * most are not evaluated while idle either, so keep side effects out of them.
 */
#ifndef JUDDER_H
#define JUDDER_H

#include <stddef.h>
#include <stdint.h>

enum judder_level {
    JUDDER_INFO = 0,
    JUDDER_WARNING = 1,
    JUDDER_ERROR = 2
};

/* A stack of open zones that can move from thread to thread. */
struct judder_fiber;

/* Zones. Those of one thread or fiber nest. `name` and `category` are string literals; `text` is any string.
 */

/* Lasts to the end of the enclosing block. */
#define JUDDER_ZONE(name) JUDDER_ZONE_IN(JUDDER_NONE_, name)
#define JUDDER_ZONE_IN(category, name) \
    JUDDER_SCOPE_(__COUNTER__, category, name, JUDDER_BEGIN_FIXED_, JUDDER_NONE_)
#define JUDDER_ZONE_DYNAMIC(text) JUDDER_ZONE_DYNAMIC_IN(JUDDER_NONE_, text)
#define JUDDER_ZONE_DYNAMIC_IN(category, text) \
    JUDDER_SCOPE_(__COUNTER__, category, JUDDER_NONE_, judder_zone_begin_named, text)

/* Lasts to the matching JUDDER_END(), which may stand in another function. */
#define JUDDER_BEGIN(name) JUDDER_BEGIN_IN(JUDDER_NONE_, name)
#define JUDDER_BEGIN_IN(category, name) \
    JUDDER_AT_SITE_(JUDDER_GATE_NESTING_, category, name, JUDDER_BEGIN_FIXED_(&judder_site_, 0))
#define JUDDER_BEGIN_DYNAMIC(text) JUDDER_BEGIN_DYNAMIC_IN(JUDDER_NONE_, text)
#define JUDDER_BEGIN_DYNAMIC_IN(category, text)                   \
    JUDDER_AT_SITE_(JUDDER_GATE_NESTING_, category, JUDDER_NONE_, \
                    judder_zone_begin_named(&judder_site_, text))
#define JUDDER_END() JUDDER_WHEN_(JUDDER_GATE_NESTING_, JUDDER_END_NOW_())

/* Attach an integer or real number, or a text, to the innermost open zone. */
#define JUDDER_ZONE_NUMBER(number) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, JUDDER_NUMBER_(JUDDER_NONE_, number))
#define JUDDER_ZONE_TEXT(text) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, judder_zone_text(text))

/* Frames: one ends and the next begins. A name keeps several loops apart. From here on, names are any
 * strings. */
#define JUDDER_FRAME() JUDDER_FRAME_NAMED(JUDDER_NONE_)
#define JUDDER_FRAME_NAMED(name) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, judder_frame(name))

/* A named integer or real number, and a message with an enum judder_level. */
#define JUDDER_VALUE(name, number) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, JUDDER_NUMBER_(name, number))
#define JUDDER_MESSAGE(level, text) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, judder_message(level, text))

/* Makes a recording with --keep-slow or --max-size keep the last seconds in full. The reason becomes a
 * message. */
#define JUDDER_SAVE(reason) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, judder_save(reason))

/* A span that the caller timed on the clock of judder_now_ns(), such as a GPU pass, on a track of its own.
 * Spans may come late and in any order. One that lies within another on its track becomes its child. */
#define JUDDER_SPAN(track, name, start_ns, end_ns)                   \
    JUDDER_AT_SITE_(JUDDER_GATE_EVENTS_, JUDDER_NONE_, JUDDER_NONE_, \
                    judder_span(&judder_site_, track, name, start_ns, end_ns))

/* A span that may end on another thread. The name and the 64-bit id together pair an end with its begin. */
#define JUDDER_ASYNC_BEGIN(name, id)                                 \
    JUDDER_AT_SITE_(JUDDER_GATE_EVENTS_, JUDDER_NONE_, JUDDER_NONE_, \
                    judder_async_begin(&judder_site_, name, id))
#define JUDDER_ASYNC_END(name, id) JUDDER_WHEN_(JUDDER_GATE_EVENTS_, judder_async_end(name, id))

/* The blocks of a custom allocator, for `judder record --alloc`. `type` names their pool or their type, and a
 * free gives the same one as its allocation. Report a block after taking it and before giving it back. */
#define JUDDER_ALLOC(type, pointer, bytes) \
    JUDDER_WHEN_(JUDDER_GATE_BLOCKS_, judder_alloc(type, pointer, bytes))
#define JUDDER_FREE(type, pointer) JUDDER_WHEN_(JUDDER_GATE_BLOCKS_, judder_free(type, pointer))
#define JUDDER_FREE_ALL(type) JUDDER_WHEN_(JUDDER_GATE_BLOCKS_, judder_free_all(type))

#ifdef __cplusplus
#define JUDDER_NONE_ static_cast<const char *>(nullptr)
#else
#define JUDDER_NONE_ ((const char *)0)
#endif

#ifndef JUDDER_DISABLE

#define JUDDER_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Nanoseconds on CLOCK_MONOTONIC, whether recorded or not. Under JUDDER_DISABLE it is 0. */
JUDDER_API uint64_t judder_now_ns(void);

/* Stop and restart recording for the whole process. This is a flag, not a count. Open zones end at the pause,
 * as unfinished, and a frame that overlaps a pause is no frame. */
JUDDER_API void judder_pause(void);
JUDDER_API void judder_resume(void);

/* Names the calling thread, in place of the name that the system has for it. Holds for later recordings too.
 */
JUDDER_API void judder_thread_name(const char *name);

/* A fiber has a track of its own. Returns NULL when out of memory, which the other calls accept. */
JUDDER_API struct judder_fiber *judder_fiber_create(const char *name);

/* From now on the calling thread's zones belong to `fiber`, or with NULL to the thread itself again.
 * Call it just before each context switch. A fiber runs on one thread at a time. */
JUDDER_API void judder_fiber_switch(struct judder_fiber *fiber);

/* Its open zones end as unfinished. No other thread may be running it. */
JUDDER_API void judder_fiber_destroy(struct judder_fiber *fiber);

/* The rest serves the macros and bindings for other languages. It is as stable as what stands above. */

/* One place in the source. It needs static, writable storage, and must start as JUDDER_SITE_INIT makes it. */
struct judder_site {
    uint64_t gate;   /* the bits of *judder_gate that let this site through */
    uint64_t cached; /* the probe's own */
    const char *name;
    const char *category;
    const char *file;
    uint32_t line;
    uint32_t flags; /* 0; a later flag may announce fields after it */
};
#define JUDDER_SITE_INIT(category, name)                              \
    {                                                                 \
        JUDDER_GATE_EVENTS_, 0, name, category, __FILE__, __LINE__, 0 \
    }

/* Points to the mask of what is wanted now, which a recorder may change at any time. */
JUDDER_API extern const uint64_t *judder_gate;
#define JUDDER_GATE_NESTING_ 1u /* a recording exists, though it may be paused */
#define JUDDER_GATE_EVENTS_ 2u  /* it is not paused */
#define JUDDER_GATE_BLOCKS_ 4u  /* it wants allocations, and frees even while paused */

JUDDER_API void judder_zone_begin(struct judder_site *site);
JUDDER_API void judder_zone_begin_named(struct judder_site *site, const char *name);
JUDDER_API void judder_zone_end(void);
/* The same as judder_zone_begin and judder_zone_end, two jumps nearer. */
JUDDER_API extern void (*judder_zone_begin_now)(struct judder_site *site);
JUDDER_API extern void (*judder_zone_end_now)(void);
JUDDER_API void judder_zone_text(const char *text);
JUDDER_API void judder_frame(const char *name);
/* Without a name, the number is attached to the innermost open zone. */
JUDDER_API void judder_value_integer(const char *name, int64_t value);
JUDDER_API void judder_value_real(const char *name, double value);
JUDDER_API void judder_message(enum judder_level level, const char *text);
JUDDER_API void judder_save(const char *reason);
JUDDER_API void judder_span(struct judder_site *site, const char *track, const char *name, uint64_t start_ns,
                            uint64_t end_ns);
JUDDER_API void judder_async_begin(struct judder_site *site, const char *name, uint64_t id);
JUDDER_API void judder_async_end(const char *name, uint64_t id);
JUDDER_API void judder_alloc(const char *type, const void *pointer, size_t bytes);
JUDDER_API void judder_free(const char *type, const void *pointer);
JUDDER_API void judder_free_all(const char *type);

#ifdef __cplusplus
}
#endif

/* Under -finstrument-functions, the helpers below are no calls of the program's. */
#define JUDDER_HELPER_ __attribute__((no_instrument_function))

#define JUDDER_LOAD_(place) __atomic_load_n(place, __ATOMIC_RELAXED)
#define JUDDER_WANTS_(bits) __builtin_expect((JUDDER_LOAD_(JUDDER_LOAD_(&judder_gate)) & (bits)) != 0, 0)
#define JUDDER_WHEN_(bits, call) (JUDDER_WANTS_(bits) ? call : (void)0)

#define JUDDER_BEGIN_FIXED_(site, text) JUDDER_LOAD_ (&judder_zone_begin_now)(site)
#define JUDDER_END_NOW_() JUDDER_LOAD_ (&judder_zone_end_now)()

#define JUDDER_AT_SITE_(bits, category, name, call) \
    do {                                            \
        JUDDER_SITE_(judder_site_, category, name); \
        JUDDER_WHEN_(bits, call);                   \
    } while (0)

/* The guard remembers whether the zone began, so that a recording that starts inside it sees no end. */
#define JUDDER_SCOPE_(counter, category, name, begin, text) \
    JUDDER_SCOPE_NUMBERED_(counter, category, name, begin, text)
#define JUDDER_SCOPE_NUMBERED_(n, category, name, begin, text)                        \
    JUDDER_SITE_(judder_site_##n, category, name);                                    \
    JUDDER_GUARD_(judder_zone_##n, JUDDER_WANTS_(JUDDER_LOAD_(&judder_site_##n.gate)) \
                                       ? (begin(&judder_site_##n, text), 1)           \
                                       : 0)

#ifdef __cplusplus

struct judder_scope_ {
    JUDDER_HELPER_ explicit judder_scope_(int has_begun) noexcept : began(has_begun != 0)
    {
    }
    JUDDER_HELPER_ ~judder_scope_()
    {
        if (__builtin_expect(began, 0))
            JUDDER_END_NOW_();
    }
    judder_scope_(const judder_scope_ &) = delete;
    judder_scope_ &operator=(const judder_scope_ &) = delete;

  private:
    bool began;
};
#define JUDDER_GUARD_(variable, began) const judder_scope_ variable(began)

/* constexpr refuses a name that varies, of which the static site would keep only the first. */
#define JUDDER_SITE_(site, category, name)                                    \
    constexpr const char *site##literal_or_use_DYNAMIC[2] = {category, name}; \
    static judder_site site =                                                 \
        JUDDER_SITE_INIT(site##literal_or_use_DYNAMIC[0], site##literal_or_use_DYNAMIC[1])

extern "C++" {
template <typename Number> JUDDER_HELPER_ inline void judder_number_(const char *name, Number value)
{
    judder_value_integer(name, static_cast<int64_t>(value));
}
JUDDER_HELPER_ inline void judder_number_(const char *name, float value)
{
    judder_value_real(name, static_cast<double>(value));
}
JUDDER_HELPER_ inline void judder_number_(const char *name, double value)
{
    judder_value_real(name, value);
}
JUDDER_HELPER_ inline void judder_number_(const char *name, long double value)
{
    judder_value_real(name, static_cast<double>(value));
}
}
#define JUDDER_NUMBER_(name, number) judder_number_(name, number)

#else

JUDDER_HELPER_ static inline void judder_scope_end_(const int *began)
{
    if (__builtin_expect(*began, 0))
        JUDDER_END_NOW_();
}
#define JUDDER_GUARD_(variable, began) \
    __attribute__((cleanup(judder_scope_end_), unused)) const int variable = (began)
#define JUDDER_SITE_(site, category, name) static struct judder_site site = JUDDER_SITE_INIT(category, name)

/* The product has a real type exactly when the number has, also for bit-fields, and is never evaluated. */
#define JUDDER_NUMBER_(name, number)                                             \
    (_Generic((number)*1LL, float : 1, double : 1, long double : 1, default : 0) \
         ? judder_value_real(name, (double)((number)*1))                         \
         : judder_value_integer(name, (int64_t)((number)*1)))

#endif

#else /* JUDDER_DISABLE */

/* sizeof keeps variables that only the probe reads from being reported as unused. */
#define JUDDER_UNUSED_(value) (void)sizeof((void)(value), 0)
#define JUDDER_WHEN_(bits, call) call
#define JUDDER_AT_SITE_(bits, category, name, call) (JUDDER_UNUSED_(category), JUDDER_UNUSED_(name), call)
#define JUDDER_SCOPE_(counter, category, name, begin, text) \
    JUDDER_AT_SITE_(0, category, name, JUDDER_UNUSED_(text))
#define JUDDER_NUMBER_(name, number) (JUDDER_UNUSED_(name), JUDDER_UNUSED_(number))
#define JUDDER_BEGIN_FIXED_(site, text) ((void)0)
#define JUDDER_END_NOW_() ((void)0)
#define judder_zone_begin(site) ((void)0)
#define judder_zone_begin_named(site, name) JUDDER_UNUSED_(name)
#define judder_zone_end() ((void)0)
#define judder_zone_text(text) JUDDER_UNUSED_(text)
#define judder_frame(name) JUDDER_UNUSED_(name)
#define judder_value_integer(name, value) JUDDER_NUMBER_(name, value)
#define judder_value_real(name, value) JUDDER_NUMBER_(name, value)
#define judder_message(level, text) (JUDDER_UNUSED_(level), JUDDER_UNUSED_(text))
#define judder_save(reason) JUDDER_UNUSED_(reason)
#define judder_span(site, track, name, start_ns, end_ns) \
    (JUDDER_NUMBER_(track, start_ns), JUDDER_NUMBER_(name, end_ns))
#define judder_async_begin(site, name, id) JUDDER_NUMBER_(name, id)
#define judder_async_end(name, id) JUDDER_NUMBER_(name, id)
#define judder_alloc(type, pointer, bytes) (JUDDER_UNUSED_(type), JUDDER_NUMBER_(pointer, bytes))
#define judder_free(type, pointer) JUDDER_NUMBER_(type, pointer)
#define judder_free_all(type) JUDDER_UNUSED_(type)

/* These stay functions, whose address a program may take. */
static inline uint64_t judder_now_ns(void)
{
    return 0;
}
static inline void judder_pause(void)
{
}
static inline void judder_resume(void)
{
}
static inline void judder_thread_name(const char *name)
{
    (void)name;
}
static inline struct judder_fiber *judder_fiber_create(const char *name)
{
    (void)name;
    return NULL;
}
static inline void judder_fiber_switch(struct judder_fiber *fiber)
{
    (void)fiber;
}
static inline void judder_fiber_destroy(struct judder_fiber *fiber)
{
    (void)fiber;
}

#endif

#endif
