/* Numbers the places in one language's scripts, so that they can stand in a stack like addresses in a module.
 * Any thread may use a table. */
#ifndef JUDDER_NATIVE_MODULES_SCRIPT_PLACES_H
#define JUDDER_NATIVE_MODULES_SCRIPT_PLACES_H

#include <stdbool.h>
#include <stdint.h>

struct script_place {
    const char *function;
    const char *file; /* "" if unknown */
    uint32_t line;    /* that is running; 0 if unknown */
    bool is_system;   /* comes with the language */
};

struct script_places;

struct script_places *script_places_new(void);
void script_places_free(struct script_places *places);

/* Copies the strings. Counts from 1, and gives 0 once a program has made up too many. */
uint32_t script_places_add(struct script_places *places, struct script_place place);

/* The strings last as long as the table. */
struct script_place script_places_get(struct script_places *places, uint32_t number);

#endif
