#include "pmpi/guest/bus_errors.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/guest.h"
#include "pmpi/guest/safe_read.h"
#include "pmpi/guest/section.h"
#include "trace/base/map.h"

static const struct sigaction default_action = {.sa_handler = SIG_DFL};
/*
 * Each action of the program's that we step in front of gets a handler of its own. So a program
 * that saves one of those, and later restores or calls it, reaches the action that was behind it.
 */
enum { MOST_ACTIONS = 8 };
static struct earlier_action {
    struct sigaction action;
    atomic_bool is_spent;          /* by SA_RESETHAND */
    struct earlier_action *before; /* the one that it replaced, as far as we saw, or NULL */
} earlier_actions[MOST_ACTIONS], *last_seen;
static size_t action_count;
static struct section_lock lock;
static bus_error_repair *repair_access;

/* A call of one of our handlers, on its stack. A program that chains handlers nests them. */
struct bus_error_call {
    uintptr_t seal; /* the complement of its address, until the stack is used for something else */
    const struct bus_error_call *outer;
    const struct earlier_action *running;
    bool *has_reached_default; /* NULL unless the kernel made the outermost call */
};

struct bus_error {
    struct earlier_action *earlier;
    siginfo_t *info;
    void *context;
    const void *frame; /* the stack pointer before the call */
    struct bus_error_call call;
    siginfo_t substitute; /* for `info`, where there is none */
    bool is_from_kernel, is_ours, has_reached_default;
};

static struct earlier_action *find_behind(const struct sigaction *action);
static bool catch_with_lock(void);

/* Reads a call that encloses `inner`. One that was left by longjmp does not count. */
static bool read_outer(const struct bus_error_call *call, const struct bus_error_call *inner,
                       struct bus_error_call *copy)
{
    if ((uintptr_t)call <= (uintptr_t)inner)
        return false;
    if (safe_read_check() != 0)
        *copy = *call;
    else if (!safe_read_once(call, copy, sizeof *copy))
        return false;
    return copy->seal == ~(uintptr_t)call;
}

static bool is_running(const struct bus_error *error, const struct sigaction *current)
{
    const struct sigaction *action = &error->earlier->action;
    if (action->sa_handler == current->sa_handler)
        return true;
    struct bus_error_call copy;
    for (const struct bus_error_call *inner = &error->call, *call = inner->outer;
         read_outer(call, inner, &copy); inner = call, call = copy.outer)
        if (copy.running && copy.running->action.sa_handler == action->sa_handler)
            return true;
    return false;
}

/*
 * A handler that is set again while ours is in front of it takes ours for its predecessor. What it
 * means to call is the action that it replaced the first time.
 */
static void join_chain(struct bus_error *error, const struct sigaction *current)
{
    struct bus_error_call outer;
    if (read_outer(guest_thread()->bus_error_call, &error->call, &outer)) {
        error->call.outer = guest_thread()->bus_error_call;
        error->call.has_reached_default = find_behind(current) ? outer.has_reached_default : NULL;
    }
    while (error->earlier && is_running(error, current))
        error->earlier = error->earlier->before;
}

/*
 * A program may call our handler with the signal's number alone, and the other arguments are then
 * whatever the registers held. The kernel's lie right above the handler's frame, but so they do
 * after a tail call from another handler.
 */
static void examine(void *argument)
{
    struct bus_error *error = argument;
    struct sigaction current = default_action;
    sigaction(SIGBUS, NULL, &current);
    error->is_from_kernel = (error->context == error->frame || error->info == error->frame) &&
                            find_behind(&current) == error->earlier;
    siginfo_t copy;
    if (error->is_from_kernel
            ? !(current.sa_flags & SA_SIGINFO)
            : !safe_read_once(error->info, &copy, sizeof copy) || copy.si_signo != SIGBUS) {
        error->substitute = (siginfo_t){.si_signo = SIGBUS, .si_code = SI_USER};
        error->info = &error->substitute;
    }
    error->is_ours = error->info->si_code == BUS_ADRERR && repair_access(error->info->si_addr);
    if (!error->is_from_kernel)
        join_chain(error, &current);
    else if (error->is_ours)
        error->info->si_signo = 0; /* or a later frame without SA_SIGINFO would inherit it */
    else
        error->call.has_reached_default = &error->has_reached_default;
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

static void get_in_front(void *is_in_front)
{
    if (!section_try_lock(&lock))
        return;
    *(bool *)is_in_front = catch_with_lock();
    section_unlock(&lock);
}

/*
 * Untraced, the program would have found SIG_DFL and called nothing. It may recover, or return to
 * the fault and count on us to end it. Only a handler in front of its own can tell which.
 */
static void skip_default_action(struct bus_error *error)
{
    bool is_in_front = true;
    if (error->call.has_reached_default)
        *error->call.has_reached_default = true;
    else
        section_run(get_in_front, &is_in_front);
    if (!is_in_front)
        take_default_action(error->info);
}

static uint64_t hash_registers(const ucontext_t *context)
{
    return hash_bytes(0, &context->uc_mcontext, sizeof(gregset_t));
}

/* Whether a handler has returned to a fault that it did not mend. */
static bool is_stuck(const struct bus_error *error, uint64_t registers)
{
    enum { MOST_REPEATS = 1000 };
    static atomic_uintptr_t last_address;
    static atomic_uint repeats;
    KEEP_ERRNO;
    char byte;
    if (error->info->si_code <= 0 || hash_registers(error->context) != registers)
        return false;
    if (!safe_read_once(error->info->si_addr, &byte, 1) && safe_read_check() == 0)
        return true;
    /* A page that can be read may still refuse a store. */
    if (atomic_exchange(&last_address, (uintptr_t)error->info->si_addr) !=
        (uintptr_t)error->info->si_addr)
        repeats = 0;
    return ++repeats >= MOST_REPEATS;
}

static void run_action(struct bus_error *error, int signal)
{
    const struct sigaction *action = &error->earlier->action;
    uint64_t registers = error->is_from_kernel ? hash_registers(error->context) : 0;
    error->call.seal = ~(uintptr_t)&error->call;
    error->call.running = error->earlier;
    const struct bus_error_call *interrupted = guest_thread()->bus_error_call;
    guest_thread()->bus_error_call = &error->call;
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(signal, error->info, error->context);
    else
        action->sa_handler(signal);
    guest_thread()->bus_error_call = interrupted;
    if (error->has_reached_default && is_stuck(error, registers))
        take_default_action(error->info);
}

static void on_bus_error(struct earlier_action *earlier, int signal, siginfo_t *info, void *context,
                         const void *frame)
{
    struct bus_error error = {.earlier = earlier, .info = info, .context = context, .frame = frame};
    section_run(examine, &error);
    if (error.is_ours)
        return;
    earlier = error.earlier;
    /* Only the kernel resets a handler, so one that the program calls is never spent. */
    if (earlier && earlier->action.sa_handler != SIG_DFL &&
        !(error.is_from_kernel && earlier->action.sa_flags & SA_RESETHAND &&
          atomic_exchange(&earlier->is_spent, true)))
        run_action(&error, signal);
    else if (error.is_from_kernel)
        take_default_action(error.info);
    else
        skip_default_action(&error);
}

#define HANDLERS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define DEFINE_HANDLER(number)                                                                     \
    static void handle_##number(int signal, siginfo_t *info, void *context)                        \
    {                                                                                              \
        on_bus_error(&earlier_actions[number], signal, info, context, __builtin_dwarf_cfa());      \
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

/* With its mask and flags, the earlier handler finds the stack and state that it expects. */
static bool install(const struct earlier_action *earlier, const struct sigaction *current)
{
    struct sigaction own = *current, replaced;
    own.sa_sigaction = handlers[earlier - earlier_actions];
    own.sa_flags = (current->sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    if (sigaction(SIGBUS, &own, &replaced) != 0)
        return false;
    if (is_same_action(&replaced, current))
        return true;
    sigaction(SIGBUS, &replaced, NULL); /* another thread has just set it */
    return false;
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
        earlier_actions[action_count++] =
            (struct earlier_action){.action = *current, .before = last_seen};
    last_seen = &earlier_actions[number];
    return install(last_seen, current);
}

static bool catch_with_lock(void)
{
    struct sigaction current;
    /* A handler cannot stand in for SIG_IGN: it interrupts system calls, and exec resets it. */
    if (sigaction(SIGBUS, NULL, &current) != 0 || current.sa_handler == SIG_IGN)
        return false;
    struct earlier_action *earlier = find_behind(&current);
    if (!earlier)
        return step_in_front(&current);
    last_seen = earlier;
    /* A program that saves and restores ours with signal() drops SA_SIGINFO. */
    return !(current.sa_flags & SA_RESETHAND) &&
           (current.sa_flags & SA_SIGINFO || install(earlier, &current));
}

bool bus_errors_catch(bus_error_repair *repair)
{
    section_lock(&lock);
    repair_access = repair;
    bool is_caught = catch_with_lock();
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
