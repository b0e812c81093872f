#include "pmpi/guest/bus_errors.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/section.h"

static const struct sigaction default_action = {.sa_handler = SIG_DFL};
static struct sigaction earlier;
static atomic_bool is_earlier_spent; /* by SA_RESETHAND */
static bus_error_repair *repair_access;

struct bus_error {
    siginfo_t *info;
    bool is_ours;
};

static void try_repair(void *argument)
{
    struct bus_error *error = argument;
    error->is_ours = repair_access(error->info->si_addr);
}

/*
 * The signal is sent again as it came, and arrives when our handler has returned. So a core dump
 * shows the program's own instruction, address and sender.
 */
static void take_default_action(siginfo_t *info)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    sigaction(SIGBUS, &default_action, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), SIGBUS, info) != 0)
        raise(SIGBUS);
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    /* A later handler of the program's may call this one, and have no information to pass on. */
    struct bus_error error = {info, false};
    if (info && info->si_code == BUS_ADRERR)
        section_run(try_repair, &error);
    if (error.is_ours)
        return;
    if (earlier.sa_handler == SIG_DFL ||
        (earlier.sa_flags & SA_RESETHAND && atomic_exchange(&is_earlier_spent, true)))
        take_default_action(info);
    else if (earlier.sa_flags & SA_SIGINFO)
        earlier.sa_sigaction(signal, info, context);
    else
        earlier.sa_handler(signal);
}

bool bus_errors_catch(bus_error_repair *repair)
{
    /* A handler cannot stand in for SIG_IGN: it interrupts system calls, and exec resets it. */
    if (sigaction(SIGBUS, NULL, &earlier) != 0 || earlier.sa_handler == SIG_IGN)
        return false;
    repair_access = repair;
    /* With its mask and flags, the earlier handler finds the stack and the state that it expects.
     */
    struct sigaction own = earlier;
    own.sa_sigaction = on_bus_error;
    own.sa_flags = (earlier.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    return sigaction(SIGBUS, &own, NULL) == 0;
}

static bool is_own(const struct sigaction *action)
{
    return action->sa_sigaction == on_bus_error;
}

void bus_errors_release(void)
{
    struct sigaction current;
    if (sigaction(SIGBUS, NULL, &current) == 0 && is_own(&current))
        sigaction(SIGBUS, is_earlier_spent ? &default_action : &earlier, NULL);
}

/* A program that saves and restores the handler with signal() drops SA_SIGINFO. */
bool bus_errors_are_caught(void)
{
    struct sigaction current;
    return sigaction(SIGBUS, NULL, &current) == 0 && is_own(&current) &&
           (current.sa_flags & (SA_SIGINFO | SA_RESETHAND)) == SA_SIGINFO;
}

bool bus_errors_reach_thread(void)
{
    sigset_t blocked;
    stack_t stack;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGBUS) &&
           sigaltstack(NULL, &stack) == 0 &&
           (stack.ss_flags & SS_DISABLE || stack.ss_size >= 2 * guest_signal_frame_size());
}
