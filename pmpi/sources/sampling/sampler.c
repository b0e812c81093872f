#include "pmpi/sources/sampling/sampler.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pmpi/record/bounded.h"
#include "pmpi/record/modules.h"
#include "pmpi/record/recorder.h"
#include "pmpi/sources/python/python.h"
#include "pmpi/sources/sampling/module_map.h"
#include "pmpi/sources/sampling/own_work.h"

/*
 * The signal with which glibc makes all threads change their user. A program can neither handle,
 * block nor wait for it, so it takes nothing from the program and is never left pending until a
 * ppoll() or sigsuspend(). glibc's own uses of it are passed on.
 */
enum { TIMER_SIGNAL = __SIGRTMIN + 1 };

enum { NANOSECONDS = 1000000000, SLOW_INTERVAL_NS = 61000000 };

/* The kinds of a CPU clock, in the low bits of its id. */
enum { USER_TIME = 1, ALL_TIME = 2, OF_ONE_THREAD = 4 };

struct kernel_action {
    void (*handler)(int signal, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static struct kernel_action glibc_action, own_action;
static void (*report_unknown_code)(void);
static uint64_t period;
static _Atomic uint64_t interval; /* between signals */
static int clock_kind;
static size_t roomy_size;
static atomic_bool is_finished;

static clockid_t clock_of(pid_t id)
{
    return (clockid_t)(~(unsigned)id << 3 | clock_kind |
                       (id == SAMPLER_ALL_THREADS ? 0 : OF_ONE_THREAD));
}

bool sampler_read_time(pid_t id, uint64_t *nanoseconds)
{
    struct timespec time;
    if (clock_gettime(clock_of(id), &time) != 0)
        return false;
    *nanoseconds = (uint64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
    return true;
}

static struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
}

/* Never with a time that is already due: that would signal at once, also a thread that sleeps. */
static void set_timer(struct sampler *sampler)
{
    sampler->interval = interval;
    sampler_read_time(sampler->id, &sampler->expired_ns);
    struct timespec time = timespec_of(sampler->interval);
    syscall(SYS_timer_settime, sampler->timer, 0, &(struct itimerspec){time, time}, NULL);
}

static bool is_running(int timer)
{
    struct itimerval time = {0};
    getitimer(timer, &time);
    return time.it_value.tv_sec || time.it_value.tv_usec;
}

bool samplers_adjust_interval(void)
{
    bool is_slowed =
        period < SLOW_INTERVAL_NS && (is_running(ITIMER_PROF) || is_running(ITIMER_VIRTUAL));
    interval = is_slowed ? SLOW_INTERVAL_NS : period;
    return is_slowed;
}

static uintptr_t stack_pointer_of(const ucontext_t *context)
{
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RSP];
#else
    return context->uc_mcontext.sp;
#endif
}

/* The part of the thread's own stack that is in use, and so is there to be read. */
static struct address_range find_used_stack(uintptr_t stack_pointer)
{
    const struct thread *thread = thread_current();
    return thread && address_range_holds(thread->stack, stack_pointer, 1)
               ? (struct address_range){stack_pointer, thread->stack.end}
               : (struct address_range){0};
}

static size_t unwind(struct sampler *sampler, const ucontext_t *context)
{
    struct unwinder *unwinder = &sampler->unwinder;
    unsigned generation = module_map_generation();
    if (sampler->generation != generation)
        unwinder_forget_rules(unwinder);
    sampler->generation = generation;
    unwinder->find_table = module_map_find;
    safe_reader_reset(&unwinder->stack, sampler->id, SAFE_READ_CACHE_SIZE / 4);
    unwinder->stack.trusted = find_used_stack(stack_pointer_of(context));
    safe_reader_reset(&unwinder->tables, sampler->id, SAFE_READ_CACHE_SIZE / 8);
    return unwind_interrupted(unwinder, context, sampler->addresses);
}

/*
 * The kernel looks at timers once a tick, so a signal can stand for several periods. Returns false
 * to leave them to the next, if this sample might be charged to a library that is gone. The
 * tracer's own are dropped.
 */
static bool write_samples(struct sampler *sampler, uint64_t periods, const ucontext_t *context)
{
    struct unwinder *unwinder = &sampler->unwinder;
    uint64_t now = clock_now();
    size_t count = unwind(sampler, context);
    if (own_work_was_interrupted(stack_pointer_of(context), sampler->addresses, count))
        return true;
    count = python_splice_sample(sampler->id, sampler->addresses, count, UNWIND_DEEPEST);
    bool is_in_doubt =
        module_map_is_stale() || (unwinder->has_met_unknown_code && modules_unloaded);
    if (is_in_doubt || unwinder->has_met_unknown_code || python_needs_refresh())
        report_unknown_code();
    sampler->has_deferred = is_in_doubt && !sampler->has_deferred;
    /* Once the calls around it have been totalled, its time no longer tells this. */
    const struct thread *thread = thread_current();
    bool is_in_call = thread && thread->open_calls;
    for (; periods && !sampler->has_deferred; periods--) {
        for (size_t i = 1; i < count; i++)
            stream_put(&sampler->stream, JOURNAL_FRAME, FIELDS(sampler->addresses[i]));
        stream_put_at(&sampler->stream, JOURNAL_SAMPLE, now,
                      FIELDS(sampler->addresses[0], is_in_call));
    }
    return !sampler->has_deferred;
}

static bool is_sample_wanted(void)
{
    return !is_finished && !bounded_is_busy() &&
           !(recorder.modes & (RECORDER_PAUSED | RECORDER_STOPPED | RECORDER_OFF));
}

static int install_action(void)
{
    return syscall(SYS_rt_sigaction, TIMER_SIGNAL, &own_action, NULL, sizeof own_action.mask)
               ? errno
               : 0;
}

/*
 * The kernel needs room for its frame, and kills a thread whose signal stack lacks it. A runtime
 * with tiny stacks, such as Go's, relies on handlers using that stack all the same. So ours does
 * from when a thread shows a roomy one, until any shows a small one.
 */
static void choose_stack(const stack_t *signal_stack)
{
    static atomic_bool has_seen_small;
    if (signal_stack->ss_flags & SS_DISABLE || !signal_stack->ss_size)
        return;
    if (signal_stack->ss_size < roomy_size)
        has_seen_small = true;
    unsigned long wanted = has_seen_small ? 0 : SA_ONSTACK;
    if ((own_action.flags & SA_ONSTACK) != wanted) {
        own_action.flags = (own_action.flags & ~SA_ONSTACK) | wanted;
        install_action();
    }
}

struct interruption {
    const siginfo_t *info;
    const ucontext_t *context;
};

static void take_sample(void *argument)
{
    const struct interruption *interruption = argument;
    struct sampler *sampler = interruption->info->si_value.sival_ptr;
    sampler->is_writing = true;
    choose_stack(&interruption->context->uc_stack);
    /* Reading the thread's clock would take a system call. */
    sampler->expired_ns += (1 + (uint64_t)interruption->info->si_overrun) * sampler->interval;
    uint64_t used = sampler->expired_ns + period / 2;
    uint64_t periods = used > sampler->counted_ns ? (used - sampler->counted_ns) / period : 0;
    if (!periods || !is_sample_wanted() || write_samples(sampler, periods, interruption->context))
        sampler->counted_ns += periods * period;
    if (sampler->interval != interval && !is_finished)
        set_timer(sampler);
    sampler->is_writing = false;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    struct interruption interruption = {info, context};
    const stack_t *signal_stack = &interruption.context->uc_stack;
    if (info->si_code != SI_TIMER)
        glibc_action.handler(signal, info, context);
    else if ((uintptr_t)context - (uintptr_t)signal_stack->ss_sp < signal_stack->ss_size)
        section_run(take_sample, &interruption); /* which also blocks SIGPROF there */
    else
        section_run_in_handler(take_sample, &interruption);
}

/*
 * Newer kernels send a CPU timer's signal on the way back to user mode. Older ones send it from
 * the tick, which interrupts a poll() that is about to sleep, unless only user time is counted.
 */
static bool signals_on_return(void)
{
#if defined(__x86_64__)
    const long since = 510;
#else
    const long since = 517;
#endif
    struct utsname kernel = {0};
    uname(&kernel);
    char *minor;
    long major = strtol(kernel.release, &minor, 10);
    return 100 * major + strtol(minor + 1, NULL, 10) >= since;
}

int samplers_prepare(uint64_t period_ns, void (*on_unknown_code)(void))
{
    interval = period = period_ns;
    report_unknown_code = on_unknown_code;
    own_work_prepare();
    clock_kind = signals_on_return() ? ALL_TIME : USER_TIME;
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &glibc_action, sizeof glibc_action.mask) != 0)
        return errno;
    if (!(glibc_action.flags & SA_SIGINFO))
        return ENOTSUP;
    /* Blocking a SIGPROF of the same tick would make the kernel give it to a sleeping thread. */
    uint64_t held = ~(UINT64_C(1) << (SIGPROF - 1) | UINT64_C(1) << (SIGVTALRM - 1));
    own_action = (struct kernel_action){on_signal, glibc_action.flags & ~SA_ONSTACK,
                                        glibc_action.restorer, held};
    /* Room for a handler of the program's, and for ours on top of it. */
    roomy_size = 3 * guest_signal_frame_size();
    stack_t signal_stack = {0};
    sigaltstack(NULL, &signal_stack);
    choose_stack(&signal_stack);
    return install_action();
}

int sampler_start(struct sampler *sampler, uint32_t thread_number, pid_t id, uint64_t since_ns)
{
    if (!sampler->stream.slot &&
        !stream_open(&sampler->stream, JOURNAL_STREAM_SAMPLES, thread_number))
        return ENOMEM;
    if (sampler->has_timer)
        return EBUSY;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = sampler,
                             ._sigev_un._tid = id};
    if (syscall(SYS_timer_create, clock_of(id), &event, &sampler->timer) != 0)
        return errno;
    sampler->has_timer = true;
    sampler->id = id;
    sampler->counted_ns = since_ns;
    set_timer(sampler);
    return 0;
}

void sampler_stop(struct sampler *sampler)
{
    syscall(SYS_timer_delete, sampler->timer);
    sampler->has_timer = false;
    /* Not for ever: a SIGPROF handler of the program's may have jumped out of ours. */
    for (int i = 0; sampler->is_writing && i < 2000; i++)
        usleep(1000);
}

void samplers_finish(void)
{
    is_finished = true;
}
