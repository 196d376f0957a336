#include "native/modules/script_places.h"

#include "base/intern.h"

#include <pthread.h>

enum {
    MAX_PLACES = 1 << 20,
    MAX_TEXT_BYTES = 64 << 20,
};

struct stored_place {
    uint32_t function, file, line, is_system;
};

struct script_places {
    pthread_mutex_t lock;
    struct intern texts, places;
    size_t text_bytes;
};

struct script_places *script_places_new(void)
{
    struct script_places *places = memory_zeroed(1, sizeof *places);
    pthread_mutex_init(&places->lock, NULL);
    return places;
}

void script_places_free(struct script_places *places)
{
    if (!places)
        return;
    intern_free(&places->texts);
    intern_free(&places->places);
    pthread_mutex_destroy(&places->lock);
    free(places);
}

static uint32_t add_text(struct script_places *places, const char *text)
{
    uint32_t next = intern_count(&places->texts), number = intern_string(&places->texts, text);
    places->text_bytes += number == next ? strlen(text) : 0;
    return number;
}

uint32_t script_places_add(struct script_places *places, struct script_place place)
{
    uint32_t number = 0;
    pthread_mutex_lock(&places->lock);
    if (intern_count(&places->places) < MAX_PLACES && places->text_bytes < MAX_TEXT_BYTES) {
        struct stored_place stored = {add_text(places, place.function), .line = place.line, place.is_system};
        stored.file = add_text(places, place.file);
        number = intern_bytes(&places->places, &stored, sizeof stored);
    }
    pthread_mutex_unlock(&places->lock);
    return number;
}

struct script_place script_places_get(struct script_places *places, uint32_t number)
{
    struct stored_place stored = {0};
    pthread_mutex_lock(&places->lock);
    if (number && number < intern_count(&places->places))
        memcpy(&stored, intern_text(&places->places, number), sizeof stored);
    struct script_place place = {intern_text(&places->texts, stored.function),
                                 intern_text(&places->texts, stored.file), stored.line, stored.is_system};
    pthread_mutex_unlock(&places->lock);
    return place;
}
