#include "record/launch/job_control.h"

#include "base/units.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#define AWAY_NS (50 * MILLISECOND_NS) /* several rounds */

/* The program runs a little before and after a stop is noticed, and those frames are sound. */
#define MARGIN_NS (25 * MILLISECOND_NS)

static void end_stop(struct job_control *job, pid_t program, int64_t now_ns)
{
    int64_t start_ns = job->stopped_ns ? job->stopped_ns : job->looked_ns,
            margin_ns = MIN(MARGIN_NS, (now_ns - start_ns) / 4);
    array_push(&job->stops, (struct job_stop){start_ns + (job->stopped_ns ? 0 : margin_ns),
                                              now_ns - margin_ns, program, job->was_away ? job->group : 0});
    job->stop_signal = 0;
    job->stopped_ns = 0;
    job->has_followed = job->was_away = false;
}

static void note_requests(struct job_control *job, const struct signals *signals)
{
    array_each (signal, &signals->taken) {
        int number = (int)signal->is.ssi_signo;
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
            job->request = number == SIGCONT ? 0 : number;
    }
}

void job_control_look(struct job_control *job, const struct signals *signals, pid_t program)
{
    note_requests(job, signals);
    int64_t before_ns = monotonic_ns(); /* we may be stopped ourselves at any point */
    siginfo_t change = {0};
    if (program) {
        waitid(P_PID, (id_t)program, &change, WSTOPPED | WCONTINUED | WEXITED | WNOHANG | WNOWAIT);
        if (change.si_code == CLD_STOPPED || change.si_code == CLD_CONTINUED)
            waitid(P_PID, (id_t)program, &change, WSTOPPED | WCONTINUED | WNOHANG);
    }
    job->group = program ? getpgid(program) : getpgrp();
    int64_t now_ns = monotonic_ns();
    bool is_stopped = change.si_code == CLD_STOPPED, goes_on = change.si_code == CLD_CONTINUED;
    bool has_ended = !program || (change.si_pid && !is_stopped && !goes_on);
    /* A program that has exited no longer tells that it was stopped with its group. */
    goes_on |= witness_was_stopped(&signals->witness) && has_ended && job->group == getpgrp();
    job->was_away |= (goes_on || job->stopped_ns) && now_ns - job->looked_ns > AWAY_NS;
    if (is_stopped) {
        job->stop_signal = change.si_status;
        job->stopped_ns = job->stopped_ns ? job->stopped_ns : before_ns;
        job->has_followed = false;
    } else if (goes_on || (has_ended && job->stopped_ns)) {
        end_stop(job, program, now_ns);
    }
    job->looked_ns = before_ns;
}

static bool has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

/* With no terminal and no request, nobody is waiting for us to stop, and other processes may need recording.
 */
bool job_control_is_due(const struct job_control *job, const struct signals *signals, pid_t program)
{
    if (!program)
        return job->request;
    return job->stop_signal && !job->has_followed &&
           (job->request || (signals->witness.pid && has_terminal()));
}

void job_control_follow(struct job_control *job, struct signals *signals, pid_t program)
{
    int number = program ? job->stop_signal : job->request;
    job->stopped_ns = program ? job->stopped_ns : monotonic_ns();
    job->request = 0;
    job->has_followed = true;
    signals_stop_self(signals, number, program);
}
