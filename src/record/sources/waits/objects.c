#include "record/sources/waits/objects.h"

#include "base/intern.h"
#include "base/time_budget.h"
#include "base/units.h"
#include "os/cpu_time.h"
#include "record/sources/sampler/own_thread.h"

#include <inttypes.h>

/* Others may come to hold the other end of a pipe that has a name. A lock has another holder at each wait. */
#define FIFO_PEER_NS (2 * SECOND_NS)
#define BURST_NS (100 * MILLISECOND_NS)

enum {
    MAX_OBJECTS = 1 << 17,
    MAX_PASSING_OBJECTS = MAX_OBJECTS / 2, /* a server's connections must leave room for the rest */
    MAX_QUESTIONS = 4096,
    SHARE_DIVISOR = 50,
};

struct object {
    struct object_description is;
    uint32_t location;
    int64_t added_ns;
};

struct objects {
    pthread_mutex_t lock; /* over all, and never held for long */
    struct intern texts;
    struct map numbers; /* by the text of a key */
    ARRAY(struct object) all;
    u32_array changed;

    ARRAY(struct descriptor) questions;
    u32_array askers; /* the object of each */
    pthread_cond_t wake;
    pthread_t thread;
    bool has_thread, is_finishing;
};

struct objects *objects_new(void)
{
    struct objects *objects = memory_zeroed(1, sizeof *objects);
    *objects = (struct objects){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    array_extend(&objects->all, 1);
    return objects;
}

static const char *keep(struct objects *objects, const char *text)
{
    return intern_text(&objects->texts, intern_string(&objects->texts, text ?: ""));
}

static void describe(struct objects *objects, uint32_t number, struct object_description description)
{
    struct object *object = &objects->all.items[number];
    description.name =
        keep(objects,
             description.name && *description.name ? description.name : object_type_name(description.type));
    description.peer = keep(objects, description.peer);
    object->is = description;
    if (object->location)
        array_push(&objects->changed, number);
}

static uint32_t find(const struct objects *objects, const char *key)
{
    return map_get(&objects->numbers, intern_find(&objects->texts, key));
}

static uint32_t add(struct objects *objects, const char *key)
{
    if (objects->all.count >= MAX_OBJECTS)
        return 0;
    map_put(&objects->numbers, intern_string(&objects->texts, key), (uint32_t)objects->all.count);
    array_push(&objects->all, (struct object){.added_ns = monotonic_ns()});
    return (uint32_t)objects->all.count - 1;
}

uint32_t objects_add(struct objects *objects, struct object_description description)
{
    char *key =
        string_format("%d %d %u %" PRIx64 " %s", description.type, description.peer_pid,
                      description.variable.module, description.variable.address, description.name ?: "");
    pthread_mutex_lock(&objects->lock);
    uint32_t number = find(objects, key);
    if (!number && (number = add(objects, key)))
        describe(objects, number, description);
    pthread_mutex_unlock(&objects->lock);
    free(key);
    return number;
}

/* Frees their names. */
static void describe_descriptors(struct objects *objects, uint32_t number, struct descriptor *all,
                                 size_t count)
{
    char *list;
    size_t length;
    FILE *to = memory_stream(&list, &length);
    for (size_t i = 0; i < count; i++)
        fprintf(to, "%s%s%s",
                !i              ? ""
                : i + 1 < count ? ", "
                                : " or ",
                *all[i].name ? "" : "a ", *all[i].name ? all[i].name : object_type_name(all[i].type));
    fclose(to);
    describe(objects, number,
             count > 1 ? (struct object_description){OBJECT_DESCRIPTORS, .name = list}
                       : (struct object_description){all->type, all->name, all->peer.text,
                                                     .peer_pid = all->peer_pid});
    free(list);
    for (size_t i = 0; i < count; i++)
        free(all[i].name);
}

/* Lets go of the lock meanwhile. */
static void answer_questions(struct objects *objects)
{
    __typeof__(objects->questions) questions = {0};
    u32_array askers = {0};
    array_swap(&questions, &objects->questions);
    array_swap(&askers, &objects->askers);
    pthread_mutex_unlock(&objects->lock);
    descriptors_examine(questions.items, questions.count);
    for (size_t first = 0, end = 0; first < askers.count; first = end) {
        while (end < askers.count && askers.items[end] == askers.items[first])
            end++;
        pthread_mutex_lock(&objects->lock);
        describe_descriptors(objects, askers.items[first], questions.items + first, end - first);
        pthread_mutex_unlock(&objects->lock);
    }
    array_free(&questions);
    array_free(&askers);
    pthread_mutex_lock(&objects->lock);
}

static void *run(void *argument)
{
    struct objects *objects = argument;
    struct time_budget budget = {BURST_NS, .share_divisor = SHARE_DIVISOR};
    pthread_mutex_lock(&objects->lock);
    while (!objects->is_finishing || objects->questions.count) {
        if (!objects->questions.count) {
            pthread_cond_wait(&objects->wake, &objects->lock);
        } else if (!objects->is_finishing && monotonic_ns() < time_budget_opens_ns(&budget)) {
            wait_until_ns(&objects->wake, &objects->lock, time_budget_opens_ns(&budget));
        } else {
            int64_t start_ns = cpu_time_of_caller();
            answer_questions(objects);
            time_budget_spend(&budget, monotonic_ns(), cpu_time_of_caller() - start_ns);
        }
    }
    pthread_mutex_unlock(&objects->lock);
    return NULL;
}

static void ask(struct objects *objects, uint32_t number, const struct descriptor *descriptors, size_t count)
{
    struct descriptor guesses[MAX_NAMED_DESCRIPTORS] = {0};
    bool has_room = objects->questions.count < MAX_QUESTIONS && !objects->is_finishing;
    for (size_t i = 0; i < count; i++) {
        guesses[i] = descriptors[i];
        guesses[i].link = keep(objects, descriptors[i].link);
        if (has_room) {
            array_push(&objects->questions, guesses[i]);
            array_push(&objects->askers, number);
        }
        descriptor_guess(&guesses[i]);
    }
    describe_descriptors(objects, number, guesses, count);
    pthread_cond_signal(&objects->wake);
    if (has_room && !objects->has_thread)
        objects->thread = own_thread_start(OWN_THREAD_PREFIX "objects", run, objects);
    objects->has_thread |= has_room;
}

static uint32_t add_only_type(struct objects *objects, struct descriptor descriptor, size_t count)
{
    descriptor_guess(&descriptor);
    free(descriptor.name);
    return objects_add(objects,
                       (struct object_description){.type = count > 1 ? OBJECT_DESCRIPTORS : descriptor.type});
}

uint32_t objects_add_descriptors(struct objects *objects, const struct descriptor *descriptors, size_t count)
{
    char *key;
    size_t length;
    FILE *to = memory_stream(&key, &length);
    for (size_t i = 0; i < count; i++)
        fprintf(to, "%c%s", '0' + descriptors[i].use, descriptors[i].link);
    fclose(to);
    bool is_path = count == 1 && *descriptors->link == '/';
    pthread_mutex_lock(&objects->lock);
    uint32_t number = find(objects, key);
    const struct object *known = &objects->all.items[number];
    bool is_stale =
        number && (known->is.type == OBJECT_LOCK || (is_path && known->is.type == OBJECT_PIPE &&
                                                     monotonic_ns() - known->added_ns > FIFO_PEER_NS));
    if (!number || is_stale) {
        number = (is_path && !is_stale) || objects->all.count < MAX_PASSING_OBJECTS ? add(objects, key) : 0;
        if (number)
            ask(objects, number, descriptors, count);
    }
    pthread_mutex_unlock(&objects->lock);
    free(key);
    return number ?: add_only_type(objects, *descriptors, count);
}

uint32_t objects_location(struct objects *objects, struct stack_table *stacks, uint32_t object)
{
    if (!object)
        return 0;
    pthread_mutex_lock(&objects->lock);
    struct object *known = &objects->all.items[object];
    if (!known->location && known->is.variable.module)
        known->location = stack_table_add_label(stacks, known->is.variable, known->is.name);
    else if (!known->location && (known->location = stack_table_add_location(stacks)))
        array_push(&objects->changed, object);
    uint32_t location = known->location;
    pthread_mutex_unlock(&objects->lock);
    return location;
}

void objects_hand_over(struct objects *objects, struct sample_batch *batch)
{
    pthread_mutex_lock(&objects->lock);
    array_each (number, &objects->changed) {
        const struct object *object = &objects->all.items[*number];
        array_push(&batch->locations,
                   (struct named_location){object->location, object_type_name(object->is.type),
                                           batch->functions.count, 1});
        array_push(&batch->functions,
                   (struct source_function){object->is.name, object->is.peer, (uint32_t)object->is.peer_pid,
                                            .is_system = true});
    }
    objects->changed.count = 0;
    pthread_mutex_unlock(&objects->lock);
}

void objects_finish(struct objects *objects)
{
    pthread_mutex_lock(&objects->lock);
    bool is_running = objects->has_thread && !objects->is_finishing;
    objects->is_finishing = true;
    pthread_cond_signal(&objects->wake);
    pthread_mutex_unlock(&objects->lock);
    if (is_running)
        pthread_join(objects->thread, NULL);
}

void objects_free(struct objects *objects)
{
    objects_finish(objects);
    intern_free(&objects->texts);
    map_free(&objects->numbers);
    array_free(&objects->all);
    array_free(&objects->changed);
    free(objects);
}
