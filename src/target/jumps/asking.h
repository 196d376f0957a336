/* The occasions on which the program asks the watcher, besides its start. See wire/watcher.h. */
#ifndef JUDDER_TARGET_JUMPS_ASKING_H
#define JUDDER_TARGET_JUMPS_ASKING_H

/* The loader calls _dl_debug_state() before and after each change, and before any new constructor runs. */
void asking_about_libraries(void);

/* It may run after vfork(), and changes nothing in memory. */
void asking_before_exec(const char *path, char *const *variables);

#endif
