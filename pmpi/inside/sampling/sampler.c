#include "pmpi/inside/sampling/sampler.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pmpi/inside/sampling/unwind.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/recorder.h"

/*
 * The signal with which glibc makes all threads change their user. A program can neither handle,
 * block nor wait for it, so it takes nothing from the program and is never left pending until a
 * ppoll() or sigsuspend(). glibc's own uses of it are passed on.
 */
enum { TIMER_SIGNAL = __SIGRTMIN + 1 };

enum { NANOSECONDS = 1000000000 };

/* The kinds of a thread's CPU clock, in the low bits of its id. */
enum { USER_TIME = 5, ALL_TIME = 6 };

struct kernel_action {
    void (*handler)(int signal, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

struct sampler {
    int timer;
    bool has_timer;
    atomic_bool is_writing;
    uint64_t missed; /* periods */
    struct stream stream;
    struct unwinder unwinder;
};

static struct kernel_action glibcs;
static void (*report_unknown_code)(void);
static uint64_t period;
static int clock_kind;
static atomic_bool is_finished;

/* The kernel looks at timers once a tick, so a signal can stand for several periods. */
static void write_samples(struct sampler *sampler, uint64_t periods, const ucontext_t *context)
{
    struct unwinder *unwinder = &sampler->unwinder;
    uint64_t now = clock_now();
    unwind(unwinder, context);
    for (; periods; periods--) {
        for (size_t i = 1; i < unwinder->count; i++)
            stream_put(&sampler->stream, JOURNAL_FRAME, FIELDS(unwinder->addresses[i]));
        stream_put_at(&sampler->stream, JOURNAL_SAMPLE, now, FIELDS(unwinder->addresses[0]));
    }
    if (unwinder->has_met_unknown_code)
        report_unknown_code();
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        glibcs.handler(signal, info, context);
        return;
    }
    KEEP_ERRNO;
    struct sampler *sampler = info->si_value.sival_ptr;
    sampler->is_writing = true;
    if (!is_finished && !(recorder.modes & (RECORDER_PAUSED | RECORDER_STOPPED | RECORDER_OFF)))
        write_samples(sampler, 1 + sampler->missed + info->si_overrun, context);
    sampler->missed = 0;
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
    period = period_ns;
    report_unknown_code = on_unknown_code;
    clock_kind = signals_on_return() ? ALL_TIME : USER_TIME;
    if (syscall(SYS_rt_sigaction, TIMER_SIGNAL, NULL, &glibcs, sizeof glibcs.mask) != 0)
        return errno;
    if (!(glibcs.flags & SA_SIGINFO))
        return ENOTSUP;
    /* With all others held back, a SIGPROF of the same tick sees the program's code, not ours. */
    struct kernel_action ours = {on_signal, glibcs.flags, glibcs.restorer, UINT64_MAX};
    return syscall(SYS_rt_sigaction, TIMER_SIGNAL, &ours, NULL, sizeof ours.mask) ? errno : 0;
}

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

static struct sampler *create(uint32_t thread)
{
    struct sampler *sampler =
        mmap(NULL, sizeof *sampler, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sampler == MAP_FAILED)
        return NULL;
    if (stream_open(&sampler->stream, JOURNAL_STREAM_SAMPLES, thread))
        return sampler;
    munmap(sampler, sizeof *sampler);
    return NULL;
}

static struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
}

int sampler_start(struct thread *thread, pid_t id, uint64_t missed_ns)
{
    if (!thread->sampler && !(thread->sampler = create(thread->number)))
        return ENOMEM;
    struct sampler *sampler = thread->sampler;
    if (sampler->has_timer)
        return EBUSY;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TIMER_SIGNAL,
                             .sigev_value.sival_ptr = sampler,
                             ._sigev_un._tid = id};
    if (syscall(SYS_timer_create, clock_of(id), &event, &sampler->timer) != 0)
        return errno;
    sampler->has_timer = true;
    /*
     * Samples lie in the middle of their periods. The first lies ahead: a timer that is already
     * due would signal at once, also to a thread that sleeps.
     */
    missed_ns += period / 2;
    sampler->missed = missed_ns / period;
    struct itimerspec times = {timespec_of(period), timespec_of(period - missed_ns % period)};
    syscall(SYS_timer_settime, sampler->timer, 0, &times, NULL);
    return 0;
}

void sampler_stop(struct thread *thread)
{
    struct sampler *sampler = thread->sampler;
    syscall(SYS_timer_delete, sampler->timer);
    sampler->has_timer = false;
    while (sampler->is_writing)
        sched_yield();
}

void samplers_finish(void)
{
    is_finished = true;
}
