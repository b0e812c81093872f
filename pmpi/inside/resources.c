#include "pmpi/inside/resources.h"

#include <stdio.h>
#include <sys/resource.h>

#include "pmpi/inside/metrics.h"
#include "pmpi/inside/proc_file.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"

enum { MEMORY, PEAK_MEMORY, CPU_TIME, SWITCHES, BYTES_READ, BYTES_WRITTEN, RESOURCES };

static const struct metric metrics[RESOURCES] = {
    {"memory", "bytes", "resident memory", true},
    {"peak_memory", "bytes", "the most resident memory so far", true},
    {"cpu_time", "ns", "CPU time of all threads", false},
    {"involuntary_switches", "#", "times that a thread had to give up its CPU", false},
    {"bytes_read", "bytes", "bytes that system calls have read", false},
    {"bytes_written", "bytes", "bytes that system calls have written", false},
};

static struct proc_file status = {.path = "/proc/self/status"}, io = {.path = "/proc/self/io"};
static _Atomic uint64_t tracers[RESOURCES];

void resources_discount_read(uint64_t bytes)
{
    tracers[BYTES_READ] += bytes;
}

void resources_discount_written(uint64_t bytes)
{
    tracers[BYTES_WRITTEN] += bytes;
}

static struct thread_usage read_usage(clockid_t clock, int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (struct thread_usage){clock_nanoseconds(clock), usage.ru_nivcsw};
}

void resources_discount_thread(struct thread_usage *so_far)
{
    struct thread_usage now = read_usage(CLOCK_THREAD_CPUTIME_ID, RUSAGE_THREAD);
    tracers[CPU_TIME] += now.cpu_time - so_far->cpu_time;
    tracers[SWITCHES] += now.involuntary_switches - so_far->involuntary_switches;
    *so_far = now;
}

static void define_cpus_if_changed(const char *list)
{
    static char defined[1024];
    char cpus[sizeof defined];
    snprintf(cpus, sizeof cpus, "%.*s", (int)strcspn(list, "\n"), list);
    if (*cpus && strcmp(cpus, defined) != 0)
        define_property(false, "cpus", "%s", (char *)memcpy(defined, cpus, sizeof cpus));
}

/* The totals of the process, less the tracer's. */
static void read_totals(uint64_t *values)
{
    static char text[16384];
    resources_discount_read(proc_file_read(&status, text, sizeof text));
    values[MEMORY] = 1024 * proc_find_number(text, "\nVmRSS:");
    values[PEAK_MEMORY] = 1024 * proc_find_number(text, "\nVmHWM:");
    define_cpus_if_changed(proc_find(text, "\nCpus_allowed_list:"));
    struct thread_usage usage = read_usage(CLOCK_PROCESS_CPUTIME_ID, RUSAGE_SELF);
    values[CPU_TIME] = usage.cpu_time;
    values[SWITCHES] = usage.involuntary_switches;
    size_t size = proc_file_read(&io, text, sizeof text);
    values[BYTES_READ] = proc_find_number(text, "rchar:");
    values[BYTES_WRITTEN] = proc_find_number(text, "wchar:");
    for (int i = 0; i < RESOURCES; i++)
        values[i] -= tracers[i];
    resources_discount_read(size);
}

void resources_observe(struct stream *stream)
{
    static uint64_t at_start[RESOURCES], last[RESOURCES];
    static bool has_started;
    uint64_t values[RESOURCES];
    read_totals(values);
    for (int i = 0; i < RESOURCES && !has_started; i++) {
        metrics_define(METRICS_OF_PROCESS, i, &metrics[i]);
        at_start[i] = metrics[i].is_absolute ? 0 : values[i];
    }
    has_started = true;
    /* A write of the tracer's that is under way has been taken off too early. */
    for (int i = 0; i < RESOURCES; i++)
        if (i == MEMORY || (int64_t)(values[i] - at_start[i]) > (int64_t)last[i])
            last[i] = values[i] - at_start[i];
    metrics_put(stream, METRICS_OF_PROCESS, last, RESOURCES);
}

void resources_finish(void)
{
    proc_file_close(&status);
    proc_file_close(&io);
}
