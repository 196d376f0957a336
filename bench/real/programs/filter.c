/* A filter that converts the lines of its input, and a child that feeds it and times the answers. */
#include "loop.h"

#include <sys/prctl.h>

APART static void rebuild_table(void)
{
    COMPUTE(25 * MS);
}

APART static void convert(const char *line)
{
    COMPUTE(MS / 5);
    if (*line == 'r')
        rebuild_table();
    need(write(STDOUT_FILENO, line, 1) == 1, "write");
}

static void ask(int to, int from, const char *line)
{
    char answer;
    need(write(to, line, 2) == 2 && read(from, &answer, 1) == 1, "ask");
}

static void feed(int to, int from)
{
    prctl(PR_SET_NAME, "feeder");
    usleep(300000);
    for (int line = 0; line < 300; line++) {
        if (line % 100 == 50)
            TELL("rebuild_table", ask(to, from, "r\n"));
        else if (line % 100 == 80)
            TELL("idle", usleep(120000));
        else
            ask(to, from, "x\n");
        usleep(500 + (unsigned)line * 7919 % 5000);
    }
}

int main(void)
{
    int input[2], output[2];
    need(!pipe(input) && !pipe(output), "pipe");
    if (!fork()) {
        feed(input[1], output[0]);
        return 0;
    }
    dup2(input[0], STDIN_FILENO);
    dup2(output[1], STDOUT_FILENO);
    close(input[1]);
    for (char line[16]; fgets(line, sizeof line, stdin);)
        convert(line);
}
