#include "pmpi/inside/resources.h"

#include <stdio.h>
#include <sys/resource.h>

#include "pmpi/inside/metrics.h"
#include "pmpi/inside/proc_file.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/definitions.h"

static const struct {
    const char *unit, *description;
} meanings[RESOURCE_COUNT] = {
    [RESOURCE_MEMORY] = {"bytes", "resident memory"},
    [RESOURCE_PEAK_MEMORY] = {"bytes", "the most resident memory so far"},
    [RESOURCE_CPU_TIME] = {"ns", "CPU time of all threads"},
    [RESOURCE_SWITCHES] = {"#", "times that a thread had to give up its CPU"},
    [RESOURCE_BYTES_READ] = {"bytes", "bytes that system calls have read"},
    [RESOURCE_BYTES_WRITTEN] = {"bytes", "bytes that system calls have written"},
};

static struct proc_file status = {.path = "/proc/self/status"}, io = {.path = "/proc/self/io"};
static _Atomic uint64_t tracers[RESOURCE_COUNT];

void resources_discount_read(uint64_t bytes)
{
    tracers[RESOURCE_BYTES_READ] += bytes;
}

void resources_discount_written(uint64_t bytes)
{
    tracers[RESOURCE_BYTES_WRITTEN] += bytes;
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
    tracers[RESOURCE_CPU_TIME] += now.cpu_time - so_far->cpu_time;
    tracers[RESOURCE_SWITCHES] += now.involuntary_switches - so_far->involuntary_switches;
    *so_far = now;
}

static void define_cpus_if_changed(const char *list)
{
    static char defined[1024];
    char cpus[sizeof defined];
    snprintf(cpus, sizeof cpus, "%.*s", (int)strcspn(list, "\n"), list);
    if (*cpus && strcmp(cpus, defined) != 0)
        define_property(false, PROPERTY_CPUS, "%s", (char *)memcpy(defined, cpus, sizeof cpus));
}

/* The totals of the process, less the tracer's. */
static void read_totals(uint64_t *values)
{
    static char text[16384];
    resources_discount_read(proc_file_read(&status, text, sizeof text));
    values[RESOURCE_MEMORY] = 1024 * proc_find_number(text, "\nVmRSS:");
    values[RESOURCE_PEAK_MEMORY] = 1024 * proc_find_number(text, "\nVmHWM:");
    define_cpus_if_changed(proc_find(text, "\nCpus_allowed_list:"));
    struct thread_usage usage = read_usage(CLOCK_PROCESS_CPUTIME_ID, RUSAGE_SELF);
    values[RESOURCE_CPU_TIME] = usage.cpu_time;
    values[RESOURCE_SWITCHES] = usage.involuntary_switches;
    size_t size = proc_file_read(&io, text, sizeof text);
    values[RESOURCE_BYTES_READ] = proc_find_number(text, "rchar:");
    values[RESOURCE_BYTES_WRITTEN] = proc_find_number(text, "wchar:");
    for (int i = 0; i < RESOURCE_COUNT; i++)
        values[i] -= tracers[i];
    resources_discount_read(size);
}

void resources_observe(struct stream *stream)
{
    static uint64_t at_start[RESOURCE_COUNT], last[RESOURCE_COUNT];
    static bool has_started;
    uint64_t values[RESOURCE_COUNT];
    read_totals(values);
    for (int i = 0; i < RESOURCE_COUNT && !has_started; i++) {
        struct metric metric = {resource_names[i], meanings[i].unit, meanings[i].description,
                                .is_absolute = i < RESOURCE_CPU_TIME};
        metrics_define(METRICS_OF_PROCESS, i, &metric);
        at_start[i] = metric.is_absolute ? 0 : values[i];
    }
    has_started = true;
    /* A write of the tracer's that is under way has been taken off too early. */
    for (int i = 0; i < RESOURCE_COUNT; i++)
        if (i == RESOURCE_MEMORY || (int64_t)(values[i] - at_start[i]) > (int64_t)last[i])
            last[i] = values[i] - at_start[i];
    metrics_put(stream, METRICS_OF_PROCESS, last, RESOURCE_COUNT);
}

void resources_finish(void)
{
    proc_file_close(&status);
    proc_file_close(&io);
}
