/* What a capture knows of the functions that have no name, "module+0xSTART". All are numbers in its `texts`,
 * and 0 where nothing is known, as for any other site. */
#ifndef JUDDER_CAPTURE_READ_CODE_FACTS_H
#define JUDDER_CAPTURE_READ_CODE_FACTS_H

#include "capture/read/reader.h"

struct capture_module {
    uint32_t name, path;
    uint32_t build_id; /* in hexadecimal */
};

struct capture_module capture_module_of(const struct capture *capture, uint32_t site);

/* The most telling come first. They may stem from code that was inlined into the function. */
struct function_hints {
    uint32_t calls[HINTS_OF_A_KIND];   /* named functions that it calls */
    uint32_t strings[HINTS_OF_A_KIND]; /* a function's name, a source file, messages */
    uint32_t own_name;                 /* what its checks call it, if they all agree; also the first string */
};

struct function_hints capture_function_hints(const struct capture *capture, uint32_t site);

/* All of that as it is stored. */
struct code_facts capture_code_facts(const struct capture *capture, uint32_t site);

/* For definitions.c: takes the ids of strings, in place of any that the site had. */
void capture_take_code_facts(struct capture *capture, uint32_t site, const struct code_facts *stored);

#endif
