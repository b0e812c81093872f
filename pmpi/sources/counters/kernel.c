/*
 * The kernel's events by their perf names. Those that its accounting has are read from there: perf
 * events can be forbidden altogether, and count no context switch for an unprivileged user.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/proc_file.h"
#include "pmpi/record/usage.h"
#include "pmpi/sources/counters/provider.h"
#include "trace/base/array.h"

struct event {
    const char *name, *alias, *unit, *description;
    uint64_t code;
};

enum { TASK_CLOCK, FAULTS, MINOR_FAULTS, MAJOR_FAULTS, SWITCHES };

static const struct event accounted[] = {
    {"task-clock", "", "ns", "CPU time of the thread", TASK_CLOCK},
    {"page-faults", "faults", "#", "page faults", FAULTS},
    {"minor-faults", "", "#", "page faults that needed no I/O", MINOR_FAULTS},
    {"major-faults", "", "#", "page faults that needed I/O", MAJOR_FAULTS},
    {"context-switches", "cs", "#", "context switches", SWITCHES},
};

#define SOFTWARE(name) ((uint64_t)PERF_TYPE_SOFTWARE << 32 | PERF_COUNT_SW_##name)
#define HARDWARE(name) ((uint64_t)PERF_TYPE_HARDWARE << 32 | PERF_COUNT_HW_##name)

static const struct event perf_events[] = {
    {"cpu-clock", "", "ns", "CPU time of the thread, by its CPU's clock", SOFTWARE(CPU_CLOCK)},
    {"cpu-migrations", "migrations", "#", "moves to another CPU", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", "", "#", "alignment faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", "", "#", "emulated instructions", SOFTWARE(EMULATION_FAULTS)},
    {"cycles", "cpu-cycles", "#", "CPU cycles", HARDWARE(CPU_CYCLES)},
    {"ref-cycles", "", "#", "cycles at the nominal frequency", HARDWARE(REF_CPU_CYCLES)},
    {"instructions", "", "#", "instructions retired", HARDWARE(INSTRUCTIONS)},
    {"cache-references", "", "#", "accesses to the last cache", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", "", "#", "misses in the last cache", HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", "#", "branches retired", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", "", "#", "mispredicted branches", HARDWARE(BRANCH_MISSES)},
    {"stalled-cycles-frontend", "", "#", "cycles stalled in issue",
     HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", "", "#", "cycles stalled in retirement",
     HARDWARE(STALLED_CYCLES_BACKEND)},
};

static bool find_among(const struct event *events, size_t count, struct counter *counter)
{
    const char *name = counter->metric.name;
    for (const struct event *event = events; event < events + count; event++) {
        if (strcasecmp(name, event->name) == 0 || strcasecmp(name, event->alias) == 0) {
            *counter =
                (struct counter){{name, event->unit, event->description, false}, event->code};
            return true;
        }
    }
    return false;
}

static bool find_accounted(struct counter *counter)
{
    return find_among(accounted, COUNT_OF(accounted), counter);
}

static const char *add_accounted(struct counter_group *group, const struct counter *counter)
{
    (void)group, (void)counter;
    return NULL;
}

static bool read_accounted(const struct counter_group *group, uint64_t *values)
{
    struct rusage usage = {0};
    if ((group->count > 1 || group->codes[0] != TASK_CLOCK) && getrusage(RUSAGE_THREAD, &usage))
        return false;
    const uint64_t counts[] = {[FAULTS] = usage.ru_minflt + usage.ru_majflt,
                               [MINOR_FAULTS] = usage.ru_minflt,
                               [MAJOR_FAULTS] = usage.ru_majflt,
                               [SWITCHES] = usage.ru_nvcsw + usage.ru_nivcsw};
    for (size_t i = 0; i < group->count; i++)
        values[i] = group->codes[i] == TASK_CLOCK ? clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID)
                                                  : counts[group->codes[i]];
    return true;
}

const struct counter_provider accounting_provider = {find_accounted, add_accounted, read_accounted,
                                                     NULL};

const char *counters_explain_errno(int error)
{
    static __thread char cause[96];
    char level[16];
    switch (error) {
    case EACCES:
    case EPERM:
        proc_read_once("/proc/sys/kernel/perf_event_paranoid", level, sizeof level);
        snprintf(cause, sizeof cause, "the kernel forbids it (perf_event_paranoid is %ld)",
                 strtol(level, NULL, 10));
        return cause;
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return "this machine has no such hardware counter";
    case ENOSYS:
        return "this kernel has no perf events";
    case EINVAL:
    case ENOSPC:
        return "the processor cannot count it, or not beside those named before it";
    default:
        return strerror(error);
    }
}

static bool find_perf(struct counter *counter)
{
    return find_among(perf_events, COUNT_OF(perf_events), counter);
}

/* The program may have closed our descriptor, and opened a file of its own under that number. */
static bool is_ours(const struct counter_group *group, size_t index)
{
    uint64_t identity;
    return ioctl(group->handles[index], PERF_EVENT_IOC_ID, &identity) == 0 &&
           identity == group->identities[index];
}

static bool read_first(const struct counter_group *group, size_t count, uint64_t *values)
{
    uint64_t answer[1 + METRICS_MOST_IN_SET];
    ssize_t size = (1 + count) * sizeof *answer;
    if (!is_ours(group, 0))
        return false;
    usage_count_read(size);
    /* read() is a cancellation point. */
    if (syscall(SYS_read, group->handles[0], answer, size) != size) {
        usage_count_read(-size);
        return false;
    }
    memcpy(values, answer + 1, count * sizeof *values);
    return true;
}

static const char *add_perf(struct counter_group *group, const struct counter *counter)
{
    size_t index = group->count;
    /* A pinned group is never multiplexed: it counts all the time, or cannot be read. */
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = counter->code >> 32,
                                    .config = (uint32_t)counter->code,
                                    .read_format = PERF_FORMAT_GROUP,
                                    .pinned = index == 0,
                                    .exclude_kernel = counter->code != SOFTWARE(CPU_MIGRATIONS),
                                    .exclude_hv = 1};
    int handle = syscall(SYS_perf_event_open, &event, 0, -1, index ? group->handles[0] : -1,
                         PERF_FLAG_FD_CLOEXEC);
    if (handle < 0)
        return counters_explain_errno(errno);
    group->handles[index] = handle;
    ioctl(handle, PERF_EVENT_IOC_ID, &group->identities[index]);
    /* A new member would otherwise start only when the thread is next scheduled. */
    ioctl(group->handles[0], PERF_EVENT_IOC_DISABLE, 0);
    ioctl(group->handles[0], PERF_EVENT_IOC_ENABLE, 0);
    uint64_t values[METRICS_MOST_IN_SET];
    if (read_first(group, index + 1, values))
        return NULL;
    close(handle);
    if (index)
        ioctl(group->handles[0], PERF_EVENT_IOC_ENABLE, 0);
    return counters_explain_errno(ENOSPC);
}

static bool read_perf(const struct counter_group *group, uint64_t *values)
{
    return read_first(group, group->count, values);
}

static void close_perf(const struct counter_group *group)
{
    for (size_t i = group->count; i-- > 0;)
        if (is_ours(group, i))
            close(group->handles[i]);
}

const struct counter_provider perf_provider = {find_perf, add_perf, read_perf, close_perf};
