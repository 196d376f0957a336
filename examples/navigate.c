/* A viewer for the terminal: `navigate capture.judder`, also while that is being recorded, or `... | navigate
 * -`. */
#include <ctype.h>
#include <fcntl.h>
#include <judder-kit.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    CONTROL_C = 3,
    REFRESH_MS = 50,
};

/* Returns whether to go on. */
static int press(struct judder_navigator *navigator, char key)
{
    int is_paused = judder_navigator_mode(navigator) == JUDDER_MODE_MANUAL;
    if (key == ' ')
        (is_paused ? judder_navigator_resume : judder_navigator_pause)(navigator);
    else if (key == 'h' || key == 'l')
        (key == 'h' ? judder_navigator_previous : judder_navigator_next)(navigator);
    else if (key == 'p' || key == 'n')
        (key == 'p' ? judder_navigator_previous_spike : judder_navigator_next_spike)(navigator);
    else if (key == '1')
        judder_navigator_go_to_worst(navigator);
    return key != 'q' && key != CONTROL_C;
}

/* A name must not steer the terminal, so all that is not plain ASCII becomes a question mark. */
static void end_line_with(const char *text)
{
    for (; *text; text++)
        putchar(isprint((unsigned char)*text) ? *text : '?');
    putchar('\n');
}

static void draw(struct judder_navigator *navigator, int rows)
{
    size_t index = judder_navigator_index(navigator);
    double frame_ms = (double)judder_navigator_duration_ns(navigator, index) / 1e6;
    puts("\033[H\033[JSpace: pause  h, l: step  1: worst  p, n: spikes  q: quit");
    if (index == SIZE_MAX)
        puts("No frames yet");
    else
        printf("Frame %zu of %zu, %.2f ms%s\n", index, judder_navigator_count(navigator), frame_ms,
               judder_navigator_mode(navigator) == JUDDER_MODE_MANUAL ? ", paused" : "");
    rows -= 3;
    const struct judder_view_thread *thread;
    for (size_t at = 0; rows-- > 0 && (thread = judder_navigator_thread(navigator, at)); at++) {
        end_line_with(thread->name);
        for (size_t i = 0; i < thread->value_count && rows-- > 0; i++) {
            printf("%14g  ", judder_navigator_value(navigator, at, i)->real);
            end_line_with(judder_navigator_value(navigator, at, i)->name);
        }
        for (size_t i = 0; i < thread->message_count && rows-- > 0; i++) {
            printf("%14s  ", "message");
            end_line_with(judder_navigator_message(navigator, at, i)->text);
        }
        for (size_t i = 0; i < thread->zone_count; i++) {
            const struct judder_view_zone *zone = judder_navigator_zone(navigator, at, i);
            double ms = (double)zone->in_frame_ns / 1e6;
            if (ms < frame_ms / 50 || rows-- <= 0)
                continue;
            printf("%6.2f ms %3.0f%%%*s", ms, 100 * ms / frame_ms, 2 * (int)zone->depth, "");
            end_line_with(zone->name);
        }
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    struct judder_navigator *navigator;
    struct termios before;
    int terminal = open("/dev/tty", O_RDONLY); /* standard input may be the capture */
    if (argc != 2 || tcgetattr(terminal, &before)) {
        fputs("Usage, in a terminal: navigate FILE\n", stderr);
        return 2;
    }
    if (judder_navigator_open(&navigator, argv[1], NULL) < 0) {
        end_line_with(judder_last_error());
        return 2;
    }
    struct termios keys = before;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ISIG);
    tcsetattr(terminal, TCSANOW, &keys);
    int taken = 0;
    for (char key = '.'; taken >= 0 && press(navigator, key);) {
        struct winsize screen = {0};
        ioctl(terminal, TIOCGWINSZ, &screen);
        taken = judder_navigator_update(navigator);
        if (taken || key)
            draw(navigator, screen.ws_row ? screen.ws_row : 24);
        key = 0;
        if (poll(&(struct pollfd){terminal, POLLIN, 0}, 1, taken ? 0 : REFRESH_MS) > 0 &&
            read(terminal, &key, 1) < 1)
            break;
    }
    tcsetattr(terminal, TCSANOW, &before);
    if (taken < 0)
        end_line_with(judder_last_error());
    judder_navigator_free(navigator);
    return taken < 0 ? 2 : 0;
}
