#include "pmpi/record/usage.h"

#include <sys/resource.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/thread.h"

_Atomic uint64_t usage_of_tracer[RESOURCE_COUNT];

void usage_count_read(uint64_t bytes)
{
    usage_of_tracer[RESOURCE_BYTES_READ] += bytes;
    if (thread_current())
        thread_current()->off_cpu.own.bytes_read += bytes;
}

void usage_count_written(uint64_t bytes)
{
    usage_of_tracer[RESOURCE_BYTES_WRITTEN] += bytes;
    if (thread_current())
        thread_current()->off_cpu.own.bytes_written += bytes;
}

struct cpu_usage usage_read_cpu(clockid_t clock, int who)
{
    struct rusage usage = {0};
    getrusage(who, &usage);
    return (struct cpu_usage){clock_nanoseconds(clock), usage.ru_nivcsw};
}

void usage_count_thread(struct cpu_usage *so_far)
{
    struct cpu_usage now = usage_read_cpu(CLOCK_THREAD_CPUTIME_ID, RUSAGE_THREAD);
    usage_of_tracer[RESOURCE_CPU_TIME] += now.cpu_time - so_far->cpu_time;
    usage_of_tracer[RESOURCE_SWITCHES] += now.involuntary_switches - so_far->involuntary_switches;
    *so_far = now;
}
