#include "pmpi/guest/bus_errors.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/section.h"

static const struct sigaction default_action = {.sa_handler = SIG_DFL};
/*
 * Each action of the program's that we step in front of gets a handler of its own. So a program
 * that saves one of those, and later restores or calls it, reaches the action that was behind it.
 */
enum { MOST_ACTIONS = 8 };
static struct earlier_action {
    struct sigaction action;
    atomic_bool is_spent; /* by SA_RESETHAND */
} earlier_actions[MOST_ACTIONS];
static size_t action_count;
static struct section_lock lock;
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

static void on_bus_error(struct earlier_action *earlier, int signal, siginfo_t *info, void *context)
{
    /* A later handler of the program's may call this one, and have no information to pass on. */
    struct bus_error error = {info, false};
    if (info && info->si_code == BUS_ADRERR)
        section_run(try_repair, &error);
    if (error.is_ours)
        return;
    const struct sigaction *action = &earlier->action;
    if (action->sa_handler == SIG_DFL ||
        (action->sa_flags & SA_RESETHAND && atomic_exchange(&earlier->is_spent, true)))
        take_default_action(info);
    else if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, info, context);
    else
        action->sa_handler(signal);
}

#define HANDLERS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_HANDLER(number)                                                                     \
    static void handle_##number(int signal, siginfo_t *info, void *context)                        \
    {                                                                                              \
        on_bus_error(&earlier_actions[number], signal, info, context);                             \
    }
#define LIST_HANDLER(number) handle_##number,

HANDLERS(DEFINE_HANDLER)
static void (*const handlers[MOST_ACTIONS])(int, siginfo_t *, void *) = {HANDLERS(LIST_HANDLER)};

/* The action behind a handler of ours, or NULL for any other. */
static struct earlier_action *find_behind(const struct sigaction *action)
{
    for (size_t i = 0; i < MOST_ACTIONS; i++)
        if (action->sa_sigaction == handlers[i])
            return &earlier_actions[i];
    return NULL;
}

static bool is_same_action(const struct sigaction *a, const struct sigaction *b)
{
    /* The kernel fills only the first word of a mask. */
    return a->sa_handler == b->sa_handler && a->sa_flags == b->sa_flags &&
           memcmp(&a->sa_mask, &b->sa_mask, sizeof(uint64_t)) == 0;
}

static bool step_in_front(const struct sigaction *current)
{
    size_t number = 0;
    while (number < action_count && (earlier_actions[number].is_spent ||
                                     !is_same_action(&earlier_actions[number].action, current)))
        number++;
    if (number == MOST_ACTIONS)
        return false;
    if (number == action_count)
        earlier_actions[action_count++].action = *current;
    /* With its mask and flags, the earlier handler finds the stack and state that it expects. */
    struct sigaction own = *current, replaced;
    own.sa_sigaction = handlers[number];
    own.sa_flags = (current->sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    if (sigaction(SIGBUS, &own, &replaced) != 0)
        return false;
    if (is_same_action(&replaced, current))
        return true;
    sigaction(SIGBUS, &replaced, NULL); /* another thread has just set it */
    return false;
}

bool bus_errors_catch(bus_error_repair *repair)
{
    struct sigaction current;
    section_lock(&lock);
    repair_access = repair;
    /*
     * A handler cannot stand in for SIG_IGN: it interrupts system calls, and exec resets it. And a
     * program that saves and restores ours with signal() drops SA_SIGINFO.
     */
    bool is_caught =
        sigaction(SIGBUS, NULL, &current) == 0 && current.sa_handler != SIG_IGN &&
        (find_behind(&current) ? (current.sa_flags & (SA_SIGINFO | SA_RESETHAND)) == SA_SIGINFO
                               : step_in_front(&current));
    section_unlock(&lock);
    return is_caught;
}

void bus_errors_release(void)
{
    struct sigaction current;
    const struct earlier_action *earlier =
        sigaction(SIGBUS, NULL, &current) == 0 ? find_behind(&current) : NULL;
    if (earlier)
        sigaction(SIGBUS, earlier->is_spent ? &default_action : &earlier->action, NULL);
}

bool bus_errors_reach_thread(void)
{
    sigset_t blocked;
    stack_t stack;
    return pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGBUS) &&
           sigaltstack(NULL, &stack) == 0 &&
           (stack.ss_flags & SS_DISABLE || stack.ss_size >= 2 * guest_signal_frame_size());
}
