/* What reports say of a found loop. A capture that lacks the waits has this as a property, and the turns as
 * marks. */
#ifndef JUDDER_ANALYSIS_LOOPS_LOOP_FACTS_H
#define JUDDER_ANALYSIS_LOOPS_LOOP_FACTS_H

#include "capture/read/reader.h"

enum {
    MAX_STORED_LOOPS = 16
};

struct loop_facts {
    char *name;                 /* for --frame-name */
    char *words;                /* what its frames are */
    int64_t period_ns, work_ns; /* of a periodic loop and a typical tick of it, or 0 */
    int64_t unparted_ns;        /* of full load, in which only stalls are frames */
    int64_t weight;             /* the main loop has the most; 0: it keeps house, and is never the main one */
    bool is_audio;
    bool skips_glances; /* most of its turns only look for work */
    uint32_t number;    /* its position in the finder, or the number that it is stored under */
};
typedef ARRAY(struct loop_facts) loop_facts_array;

/* Sorts them, and makes their names differ. */
void loop_facts_rank(loop_facts_array *loops);

/* The key of a stored loop's property, which is also the name of its marks. */
struct loop_key {
    char text[24];
};
struct loop_key loop_key_of(uint32_t number);

/* The property's value, to be freed. */
char *loop_facts_spell(const struct loop_facts *loop);

/* Adds the stored ones, the main one first. */
void loop_facts_load(const struct capture *capture, loop_facts_array *loops);
void loop_facts_free(loop_facts_array *loops);

#endif
