#include "viewer/cli/interrupts.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "trace/base/array.h"
#include "trace/base/leftovers.h"

enum { FAILURE = -1, STEP_SECONDS = 5 };

static atomic_int first_signal; /* or FAILURE */

static void end_by_signal(void)
{
    if (first_signal == FAILURE)
        _exit(EXIT_FAILURE);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, first_signal);
    signal(first_signal, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(first_signal);
    _exit(128 + first_signal); /* the first process of a container survives its own signals */
}

static void on_interrupt(int number)
{
    int none = 0;
    if (atomic_compare_exchange_strong(&first_signal, &none, number))
        leftovers_interrupt();
}

void interrupts_catch(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    static struct sigaction actions[COUNT_OF(numbers)];
    leftovers_track(end_by_signal);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction *action = &actions[i];
        if (action->sa_handler == SIG_DFL && sigaction(numbers[i], NULL, action) == 0 &&
            action->sa_handler != SIG_IGN)
            *action = (struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
        sigaction(numbers[i], action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* past `ulimit -f`, a write then fails like any other */
}

void interrupts_fail(void)
{
    on_interrupt(FAILURE);
    sleep(STEP_SECONDS); /* for a step to end, unless it is this thread's own */
    _exit(EXIT_FAILURE);
}

void interrupts_check(void)
{
    leftovers_begin_step();
    leftovers_end_step();
}
