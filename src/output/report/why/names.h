/* What causes, threads and objects are called. */
#ifndef JUDDER_OUTPUT_REPORT_WHY_NAMES_H
#define JUDDER_OUTPUT_REPORT_WHY_NAMES_H

#include "analysis/why/why.h"

/* For scripts: the function, else the zone. Never NULL: where nothing can be named, it says so. */
const char *culprit_name(const struct why *why, const struct culprit *culprit);
void culprit_path(const struct why *why, const struct culprit *culprit, name_array *names);

/* Whether that name is a zone's. */
bool culprit_is_zone(const struct why *why, const struct culprit *culprit);
bool culprit_is_tracer(const struct why *why, const struct culprit *culprit);

/* The stripped function that stands for the culprit, or 0. */
uint32_t culprit_stripped_path(const struct why *why, const struct culprit *culprit);

/* The rest are for people. */

/* What heads a cause. The caller frees it. */
char *cause_title(const struct why *why, const struct cause *cause);

/* Whoever did it, as the subject of a sentence. */
void put_subject(FILE *to, const struct why *why, const struct culprit *culprit, bool with_source);
void put_function(FILE *to, const struct why *why, uint32_t path, size_t columns);

/* With its id where another has its name, or where it is in another process than `beside`. */
void put_thread(FILE *to, const struct capture *capture, uint32_t track, uint32_t beside);

/* "the pipe log.fifo, whose other end is tee (pid 812)" */
void put_object(FILE *to, const struct capture *capture, const struct object_finding *found, bool is_brief);

/* Of a cause of the kind CAUSE_GPU. */
const char *awaited_graphics(const struct cause *cause);

#endif
