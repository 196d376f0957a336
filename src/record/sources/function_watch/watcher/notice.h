/* Tells the user of a way of watching that disturbs the program, before it is used. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_NOTICE_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_NOTICE_H

/* `obstacle` says why there is no jump. */
void notice_breakpoints(const char *obstacle);
void notice_ptrace(const char *obstacle);

#endif
