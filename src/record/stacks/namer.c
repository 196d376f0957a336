#include "record/stacks/namer.h"

#include "base/units.h"
#include "native/modules/module.h"
#include "native/modules/module_set.h"
#include "native/modules/system_code.h"
#include "record/sources/sampler/own_thread.h"

#define RETRY_NS SECOND_NS

/* Unpacking glibc's debug information takes 80 ms, just as the program starts. The few places that every
 * stack passes through are not worth that. */
enum {
    BRIEF_ANSWERS = 24
};

struct question {
    uint32_t location;
    struct module_location place;
    const char *label;
    bool is_for_source;
};
typedef ARRAY(struct question) question_array;

struct library {
    size_t asked;
    question_array answered_briefly;
};

struct namer {
    struct module_set *modules;
    struct symbolizer *symbolizer;
    pthread_t thread;
    question_array
        unnamed_jit; /* a JIT writes its map after the code has begun to run, or only at its exit */
    ARRAY(struct library) libraries; /* the system's, by module */

    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool is_finishing;
    question_array asked;
    struct sample_batch ready;
    ARRAY(struct found_source) sources;
};

static struct source_function outermost_of(struct namer *namer, struct module_location place,
                                           const struct symbolized *result)
{
    struct source_function function = *result->functions;
    if (!result->is_named)
        symbolize_unnamed(namer->symbolizer, place, result->function_start, &function);
    return function;
}

static void answer(struct namer *namer, const struct question *question, bool is_retry, bool is_brief)
{
    const char *variable = question->label && question->place.module
                               ? symbolize_variable(namer->symbolizer, question->place)
                               : NULL;
    struct source_function label = {variable ? variable : question->label, "", .is_system = true};
    struct symbolized result =
        question->label
            ? (struct symbolized){.functions = &label, .count = 1, .module_name = "", .is_named = true}
            : (is_brief ? symbolize_briefly : symbolize)(namer->symbolizer, question->place);
    const struct module *module =
        result.is_named ? NULL : module_set_get(namer->modules, question->place.module);
    if (module && module->kind == MODULE_JIT)
        array_push(&namer->unnamed_jit, *question);
    if (is_retry && !result.is_named)
        return;
    /* What is inlined into the probe and the hooks has names that would pass for the program's. */
    result.count = is_judders_own(result.module_name, result.functions->file) ? 1 : result.count;
    struct source_function outermost = outermost_of(namer, question->place, &result);
    pthread_mutex_lock(&namer->lock);
    array_push(&namer->ready.locations, (struct named_location){question->location, result.module_name,
                                                                namer->ready.functions.count, result.count});
    for (size_t i = 0; i < result.count; i++) {
        array_push(&namer->ready.functions, i ? result.functions[i] : outermost);
        array_last(&namer->ready.functions)->is_system |=
            is_judders_own(result.module_name, result.functions[i].file);
    }
    pthread_mutex_unlock(&namer->lock);
}

static void answer_in_system(struct namer *namer, const struct question *question)
{
    array_extend(&namer->libraries, (size_t)question->place.module + 1);
    struct library *library = &namer->libraries.items[question->place.module];
    bool is_brief = ++library->asked <= BRIEF_ANSWERS;
    answer(namer, question, false, is_brief);
    if (is_brief) {
        array_push(&library->answered_briefly, *question);
        return;
    }
    array_each (earlier, &library->answered_briefly)
        answer(namer, earlier, true, false);
    array_free(&library->answered_briefly);
}

static void find_source(struct namer *namer, const struct question *question)
{
    struct symbolized result = symbolize(namer->symbolizer, question->place);
    struct source_function function = outermost_of(namer, question->place, &result);
    pthread_mutex_lock(&namer->lock);
    array_push(&namer->sources, (struct found_source){question->location, result.module_name, function});
    pthread_mutex_unlock(&namer->lock);
}

static void answer_all(struct namer *namer, question_array questions, bool is_retry)
{
    array_each (question, &questions) {
        const struct module *module = module_set_get(namer->modules, question->place.module);
        if (question->is_for_source)
            find_source(namer, question);
        else if (module && module->is_system && !question->label)
            answer_in_system(namer, question);
        else
            answer(namer, question, is_retry, false);
    }
    array_free(&questions);
}

static question_array take_questions(question_array *from)
{
    question_array taken = *from;
    *from = (question_array){0};
    return taken;
}

static void *run(void *argument)
{
    struct namer *namer = argument;
    int64_t retry_ns = 0;
    for (bool is_last = false; !is_last;) {
        pthread_mutex_lock(&namer->lock);
        if (!namer->is_finishing && !namer->asked.count)
            wait_until_ns(&namer->wake, &namer->lock, monotonic_ns() + RETRY_NS);
        is_last = namer->is_finishing;
        question_array asked = take_questions(&namer->asked);
        pthread_mutex_unlock(&namer->lock);
        if (is_last || monotonic_ns() >= retry_ns) {
            answer_all(namer, take_questions(&namer->unnamed_jit), true);
            retry_ns = monotonic_ns() + RETRY_NS;
        }
        answer_all(namer, asked, false);
    }
    return NULL;
}

struct namer *namer_start(struct module_set *modules, const struct debug_options *options)
{
    struct namer *namer = memory_zeroed(1, sizeof *namer);
    *namer = (struct namer){.modules = modules,
                            .symbolizer = symbolizer_new(modules, options),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER};
    namer->thread = own_thread_start(OWN_THREAD_PREFIX "names", run, namer);
    return namer;
}

static void ask(struct namer *namer, struct question question)
{
    pthread_mutex_lock(&namer->lock);
    array_push(&namer->asked, question);
    pthread_cond_signal(&namer->wake);
    bool has_finished = namer->is_finishing;
    pthread_mutex_unlock(&namer->lock);
    if (has_finished)
        answer_all(namer, take_questions(&namer->asked), false);
}

void namer_ask(struct namer *namer, uint32_t location, struct module_location place, const char *label)
{
    ask(namer, (struct question){location, place, label, false});
}

void namer_ask_for_source(struct namer *namer, uint32_t tag, struct module_location start)
{
    ask(namer, (struct question){tag, start, NULL, true});
}

bool namer_take_source(struct namer *namer, struct found_source *out)
{
    pthread_mutex_lock(&namer->lock);
    bool has_any = namer->sources.count;
    if (has_any)
        *out = namer->sources.items[--namer->sources.count];
    pthread_mutex_unlock(&namer->lock);
    return has_any;
}

void namer_take(struct namer *namer, struct sample_batch *batch)
{
    pthread_mutex_lock(&namer->lock);
    array_swap(&batch->locations, &namer->ready.locations);
    array_swap(&batch->functions, &namer->ready.functions);
    pthread_mutex_unlock(&namer->lock);
}

void namer_finish(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    bool was_finishing = namer->is_finishing;
    namer->is_finishing = true;
    pthread_cond_signal(&namer->wake);
    pthread_mutex_unlock(&namer->lock);
    if (!was_finishing)
        pthread_join(namer->thread, NULL);
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    namer_finish(namer);
    symbolizer_free(namer->symbolizer);
    array_free(&namer->unnamed_jit);
    array_each (library, &namer->libraries)
        array_free(&library->answered_briefly);
    array_free(&namer->libraries);
    array_free(&namer->sources);
    sample_batch_free(&namer->ready);
    free(namer);
}
