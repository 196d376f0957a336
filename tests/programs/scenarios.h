/* For programs that hold several scenarios, and that a test leads step by step through their input. */
#ifndef JUDDER_TESTS_SCENARIOS_H
#define JUDDER_TESTS_SCENARIOS_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), _exit(99)))

/* Runs the function that the first argument names. */
#define SCENARIO(function)                         \
    if (argc > 1 && !strcmp(argv[1], #function)) { \
        function();                                \
        return 0;                                  \
    }

/* Prints the step's name and the pid, and waits for a line or the end of the input. */
static inline void reach(const char *step)
{
    printf("%s %d\n", step, getpid());
    fflush(stdout);
    for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
        continue;
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void run_thread(void *(*function)(void *), void *argument)
{
    pthread_join(start_thread(function, argument), NULL);
}

#endif
