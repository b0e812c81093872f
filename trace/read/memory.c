#include "trace/read/memory.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "trace/base/order.h"

#define ADVICE                                                                                     \
    "take a window with --from and --to, or share it among nodes with mpitrace-report --parallel"

/* The first is what the leanest traces need, so that none that fits is refused unread. */
enum { LEAST_BYTES_PER_EVENT = 10, USUAL_BYTES_PER_EVENT = 20, MEGABYTE = 1000000 };

/* The file's n-th number, counting from 0, or UINT64_MAX. */
static uint64_t number_in_file(const char *path, int n)
{
    char text[128] = "", *end = text, *start = text;
    FILE *file = fopen(path, "re");
    uint64_t number = UINT64_MAX;
    if (!file)
        return number;
    if (fgets(text, sizeof text, file))
        for (int i = 0; i <= n; i++)
            number = strtoull(start = end, &end, 10);
    fclose(file);
    return end == start ? UINT64_MAX : number;
}

/* Slurm sets the limit on the job, above the task's own cgroup. */
static uint64_t limit_above(const char *mount, char *group, const char *name)
{
    uint64_t limit = UINT64_MAX;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        char path[2 * PATH_MAX];
        *cut = '\0';
        snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
        limit = earlier(limit, number_in_file(path, 0));
    }
    return limit;
}

static uint64_t cgroup_limit(void)
{
    uint64_t limit = UINT64_MAX;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return limit;
    for (char line[PATH_MAX], *found; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = '\0';
        if (!strncmp(line, "0::", 3))
            limit = earlier(limit, limit_above("/sys/fs/cgroup", line + 3, "memory.max"));
        else if ((found = strstr(line, ":memory:")))
            limit = earlier(limit, limit_above("/sys/fs/cgroup/memory", found + strlen(":memory:"),
                                               "memory.limit_in_bytes"));
    }
    fclose(groups);
    return limit;
}

uint64_t memory_limit(void)
{
    uint64_t limit =
        earlier((uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup_limit());
    struct rlimit own;
    if (getrlimit(RLIMIT_AS, &own) == 0)
        limit = earlier(limit, own.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &own) == 0)
        limit = earlier(limit, own.rlim_cur);
    return limit;
}

trace_status memory_check_events(uint64_t limit, uint64_t events)
{
    if (events <= limit / LEAST_BYTES_PER_EVENT)
        return TRACE_OK;
    return trace_fail("the trace is too big for the memory: %" PRIu64 " events need about %" PRIu64
                      " MB, and this process may use %" PRIu64 " MB; " ADVICE,
                      events, events / (MEGABYTE / USUAL_BYTES_PER_EVENT), limit / MEGABYTE);
}

trace_status memory_check_use(uint64_t limit)
{
    uint64_t pages = number_in_file("/proc/self/statm", 1);
    return pages != UINT64_MAX && pages * sysconf(_SC_PAGESIZE) > limit / 4 * 3 ? trace_no_memory()
                                                                                : TRACE_OK;
}

trace_status memory_advise(trace_status status)
{
    if (status == TRACE_NO_MEMORY)
        trace_set_error("the trace is too big for the %" PRIu64
                        " MB of memory that this process may use; " ADVICE,
                        memory_limit() / MEGABYTE);
    return status;
}
