#include "pmpi/sources/sampling/sampler.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/recorder.h"

/*
 * The signal with which glibc makes all threads change their user. A program can neither handle,
 * block nor wait for it, so it takes nothing from the program and is never left pending until a
 * ppoll() or sigsuspend(). glibc's own uses of it are passed on.
 */
enum { TIMER_SIGNAL = __SIGRTMIN + 1 };

enum { NANOSECONDS = 1000000000, SLOW_INTERVAL_NS = 61000000 };

/* The kinds of a thread's CPU clock, in the low bits of its id. */
enum { USER_TIME = 5, ALL_TIME = 6 };

struct kernel_action {
    void (*handler)(int signal, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

static struct kernel_action glibc_action;
static void (*report_unknown_code)(void);
static uint64_t period;
static _Atomic uint64_t interval; /* between signals */
static int clock_kind;
static atomic_bool is_finished;

static clockid_t clock_of(pid_t id)
{
    return (clockid_t)(~(unsigned)id << 3 | clock_kind);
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

/* The kernel looks at timers once a tick, so a signal can stand for several periods. */
static void write_samples(struct sampler *sampler, uint64_t periods, const ucontext_t *context)
{
    struct unwinder *unwinder = &sampler->unwinder;
    uint64_t now = clock_now();
    unwind(unwinder, sampler->id, context);
    for (; periods; periods--) {
        for (size_t i = 1; i < unwinder->count; i++)
            stream_put(&sampler->stream, JOURNAL_FRAME, FIELDS(unwinder->addresses[i]));
        stream_put_at(&sampler->stream, JOURNAL_SAMPLE, now, FIELDS(unwinder->addresses[0]));
    }
    if (unwinder->has_met_unknown_code)
        report_unknown_code();
}

/* The system calls that read counters would pass for the program's. */
static bool is_sample_wanted(void)
{
    const struct thread *thread = thread_current();
    return !is_finished &&
           !(recorder.modes & (RECORDER_PAUSED | RECORDER_STOPPED | RECORDER_OFF)) &&
           !(thread && thread->is_reading_metrics);
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        glibc_action.handler(signal, info, context);
        return;
    }
    KEEP_ERRNO;
    struct sampler *sampler = info->si_value.sival_ptr;
    sampler->is_writing = true;
    uint64_t used = 0;
    sampler_read_time(sampler->id, &used);
    used += period / 2;
    uint64_t periods = used > sampler->counted_ns ? (used - sampler->counted_ns) / period : 0;
    sampler->counted_ns += periods * period;
    if (periods && is_sample_wanted())
        write_samples(sampler, periods, context);
    if (sampler->interval != interval && !is_finished)
        set_timer(sampler);
    sampler->is_writing = false;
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
    clock_kind = signals_on_return() ? ALL_TIME : USER_TIME;
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &glibc_action, sizeof glibc_action.mask) != 0)
        return errno;
    if (!(glibc_action.flags & SA_SIGINFO))
        return ENOTSUP;
    /* Blocking a SIGPROF of the same tick would make the kernel give it to a sleeping thread. */
    uint64_t held = ~(UINT64_C(1) << (SIGPROF - 1) | UINT64_C(1) << (SIGVTALRM - 1));
    struct kernel_action ours = {on_signal, glibc_action.flags, glibc_action.restorer, held};
    return syscall(SYS_rt_sigaction, TIMER_SIGNAL, &ours, NULL, sizeof ours.mask) ? errno : 0;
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
