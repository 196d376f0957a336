/* A library that is loaded with RTLD_DEEPBIND looks for functions among its own dependencies first, and so
 * passes over the wrappers of all our libraries. This puts them back in between. Each call still ends in the
 * function that the loader has chosen for it. */
#ifndef JUDDER_TARGET_PRELOAD_DEEP_BINDING_H
#define JUDDER_TARGET_PRELOAD_DEEP_BINDING_H

#include "target/preload/references.h"

/* Whether this reference gives away that its module is bound in that way, and has yet to be redirected. */
bool deep_binding_shows_in(const struct reference *reference);

/* Also takes the modules that were loaded with this one. Call it inside dl_iterate_phdr(). */
void deep_binding_redirect(const struct dl_phdr_info *module);

#endif
