#include "record/launch/signals.h"

#include "base/units.h"
#include "os/procfs.h"

#include <sys/syscall.h>
#include <unistd.h>

/* `timeout` signals its child and then its whole group, which is one request and not two. */
#define SECOND_COPY_NS (20 * MILLISECOND_NS)

enum {
    MOST_AT_ONCE = 1024 /* a flood must not keep us from recording */
};

/* SIGXFSZ and SIGPIPE are taken so that the write fails, with a reason, instead of killing the recorder. */
int signals_open(struct signals *signals, bool takes_all, bool takes_saves)
{
    struct sigaction hangup;
    *signals =
        (struct signals){.ignores_hangup = !sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN};
    sigset_t taken;
    (takes_all ? sigfillset : sigemptyset)(&taken);
    const int always[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGXFSZ, SIGPIPE};
    for (size_t i = 0; i < COUNT_OF(always); i++)
        sigaddset(&taken, always[i]);
    if (takes_saves)
        sigaddset(&taken, SIGUSR1);
    /* A launcher that ignores SIGCHLD passes that on, and it would discard the program's status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &signals->callers_child_action);
    /* Once blocked, a signal is queued even if it is ignored, and even for process 1. */
    pthread_sigmask(SIG_BLOCK, &taken, &signals->callers_mask);
    signals->fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return signals->fd < 0 ? -1 : 0;
}

/* What the kernel says about our own children, writes and processor time. */
static bool is_about_us(const struct signalfd_siginfo *signal)
{
    if (signal->ssi_code > 0)
        return signal->ssi_signo == SIGCHLD || signal->ssi_signo == SIGXCPU;
    return signal->ssi_pid == (uint32_t)getpid();
}

/* Returns whether there were any that the witness may have got too. */
static bool read_waiting(struct signals *signals)
{
    bool has_any = false;
    for (struct signalfd_siginfo signal;
         signals->taken.count < MOST_AT_ONCE && read(signals->fd, &signal, sizeof signal) == sizeof signal;) {
        array_push(&signals->taken, (struct taken_signal){.is = signal});
        has_any |= !is_about_us(&signal);
    }
    return has_any;
}

static bool may_come_again(const struct signals *signals)
{
    array_each (signal, &signals->taken) {
        uint32_t number = signal->is.ssi_signo;
        if (signal->is.ssi_code == SI_USER && !witness_saw(&signals->witness, &signal->is) &&
            (number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP))
            return signals->witness.pid;
    }
    return false;
}

/* The kernel signals a group's newest members first, so the witness has whatever we have. Reading again after
 * its answer gives us whatever it has. */
void signals_take(struct signals *signals)
{
    struct witness *witness = &signals->witness;
    signals->taken.count = 0;
    witness_listen(witness, 0);
    for (int64_t until_ns = 0; read_waiting(signals);) {
        witness_catch_up(witness);
        until_ns = until_ns ? until_ns : monotonic_ns() + SECOND_COPY_NS;
        while (may_come_again(signals) && monotonic_ns() < until_ns)
            witness_listen(witness, 1);
    }
    /* Without a witness, the terminal is the likely sender of what comes from the kernel. */
    array_each (signal, &signals->taken)
        signal->was_for_group =
            witness->pid ? witness_vouch(witness, &signal->is) : signal->is.ssi_code == SI_KERNEL;
    if (signals->taken.count < MOST_AT_ONCE)
        witness_forget(witness);
}

/* The kernel lets us name the sender only of signals that carry a value. */
static void send_copy(const struct signalfd_siginfo *signal, pid_t pid)
{
    siginfo_t copy = {.si_signo = (int)signal->ssi_signo, .si_code = signal->ssi_code};
    copy.si_pid = (pid_t)signal->ssi_pid;
    copy.si_uid = signal->ssi_uid;
    copy.si_value.sival_ptr = (void *)(uintptr_t)signal->ssi_ptr;
    if (signal->ssi_code != SI_QUEUE || syscall(SYS_rt_sigqueueinfo, pid, copy.si_signo, &copy))
        kill(pid, copy.si_signo);
}

static bool is_stop(uint32_t number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* A stop and a continue take each other out of a queue. So the witness may never have seen the earlier one,
 * and a copy of that would undo the later. */
static bool is_overtaken(const struct signals *signals, const struct taken_signal *signal)
{
    uint32_t number = signal->is.ssi_signo;
    for (const struct taken_signal *later = signal + 1; later <= array_last(&signals->taken); later++)
        if (number == SIGCONT ? is_stop(later->is.ssi_signo)
                              : is_stop(number) && later->is.ssi_signo == SIGCONT)
            return true;
    return false;
}

void signals_pass_on(const struct signals *signals, const struct taken_signal *signal, pid_t program)
{
    pid_t sender = (pid_t)signal->is.ssi_pid, group = getpgid(program);
    if (is_about_us(&signal->is) || sender == program || (sender && sender == signals->witness.pid) ||
        (signal->was_for_group && group == getpgrp()) || is_overtaken(signals, signal))
        return;
    /* Alone, a program that makes itself a leader would have led our group, with all its children in it. */
    if (signal->was_for_group && group == program && getpgrp() == getpid())
        killpg(group, (int)signal->is.ssi_signo);
    else
        send_copy(&signal->is, program);
}

void signals_stop_self(struct signals *signals, int number, pid_t program)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    struct sigaction before;
    bool has_action = !sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    witness_await(&signals->witness, program ? procfs_live_thread(program) : 0);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    witness_await(&signals->witness, 0);
    if (has_action)
        sigaction(number, &before, NULL);
}

void signals_restore(const struct signals *signals)
{
    sigaction(SIGCHLD, &signals->callers_child_action, NULL);
    pthread_sigmask(SIG_SETMASK, &signals->callers_mask, NULL);
}

void signals_close(struct signals *signals)
{
    witness_close(&signals->witness);
    if (signals->fd >= 0) {
        for (struct signalfd_siginfo pending; read(signals->fd, &pending, sizeof pending) > 0;)
            continue;
        close(signals->fd);
    }
    array_free(&signals->taken);
    signals_restore(signals);
}
