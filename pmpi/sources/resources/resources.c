/*
 * The source of what the process uses: memory, CPU time, involuntary context switches, bytes read
 * and written, and the CPUs that it may run on. The tracer's own share is taken off.
 */
#include <stdio.h>
#include <sys/resource.h>

#include "pmpi/record/definitions.h"
#include "pmpi/record/metrics.h"
#include "pmpi/record/proc_file.h"
#include "pmpi/record/source.h"
#include "pmpi/record/usage.h"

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

static struct proc_file io = {.path = "/proc/self/io"};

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
    usage_count_read(proc_file_read(&proc_own_status, text, sizeof text));
    values[RESOURCE_MEMORY] = 1024 * proc_find_number(text, "\nVmRSS:");
    values[RESOURCE_PEAK_MEMORY] = 1024 * proc_find_number(text, "\nVmHWM:");
    define_cpus_if_changed(proc_find(text, "\nCpus_allowed_list:"));
    struct cpu_usage usage = usage_read_cpu(CLOCK_PROCESS_CPUTIME_ID, RUSAGE_SELF);
    values[RESOURCE_CPU_TIME] = usage.cpu_time;
    values[RESOURCE_SWITCHES] = usage.involuntary_switches;
    size_t size = proc_file_read(&io, text, sizeof text);
    values[RESOURCE_BYTES_READ] = proc_find_number(text, "rchar:");
    values[RESOURCE_BYTES_WRITTEN] = proc_find_number(text, "wchar:");
    for (int i = 0; i < RESOURCE_COUNT; i++)
        values[i] -= usage_of_tracer[i];
    usage_count_read(size);
}

/* The first reading is the one from which the accumulated values count. */
static void put_reading(struct stream *stream)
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
    /* The tracer counts its writes before it makes them, so a value could otherwise fall. */
    for (int i = 0; i < RESOURCE_COUNT; i++)
        if (i == RESOURCE_MEMORY || (int64_t)(values[i] - at_start[i]) > (int64_t)last[i])
            last[i] = values[i] - at_start[i];
    metrics_put(stream, METRICS_OF_PROCESS, last, RESOURCE_COUNT);
}

static void close_files(void)
{
    guest_file_close(&proc_own_status.opened);
    guest_file_close(&io.opened);
}

struct source resources_source = {.monitor = put_reading, .finish = close_files};
