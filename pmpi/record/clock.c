#include "pmpi/record/clock.h"

#include <string.h>
#include <sys/stat.h>

#include "pmpi/record/proc_file.h"
#include "trace/base/map.h"

enum { NANOSECONDS = 1000000000 };

HOT_DATA bool clock_uses_counter;
static struct clock_values chosen_at;

uint64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

static bool counter_is_reliable(void)
{
#if defined(__x86_64__)
    /* The kernel keeps time by the counter only if it is invariant and in step on all cores. */
    char source[32];
    proc_read_once("/sys/devices/system/clocksource/clocksource0/current_clocksource", source,
                   sizeof source);
    return strcmp(source, "tsc\n") == 0;
#else
    return true;
#endif
}

void clock_choose(bool monotonic)
{
    clock_uses_counter = !monotonic && counter_is_reliable();
    chosen_at = clock_read_all();
}

struct clock_values clock_read_all(void)
{
    struct clock_values best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < 4; attempt++) { /* an interrupt spoils one at most */
        uint64_t before = clock_now(), monotonic = clock_nanoseconds(CLOCK_MONOTONIC);
        uint64_t realtime = clock_nanoseconds(CLOCK_REALTIME), width = clock_now() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (struct clock_values){clock_uses_counter ? before + width / 2 : monotonic,
                                         monotonic, realtime};
        }
    }
    return best;
}

uint64_t clock_ticks_per_second(void)
{
    struct clock_values now = clock_read_all();
    return (double)(now.ticks - chosen_at.ticks) / (now.monotonic - chosen_at.monotonic) *
           NANOSECONDS;
}

uint64_t clock_domain(const char *host)
{
    char boot[64];
    size_t size = proc_read_once("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    struct stat time_namespace = {0};
    stat("/proc/self/ns/time", &time_namespace);
    uint64_t domain = hash_bytes(hash_bytes(clock_uses_counter, host, strlen(host)), boot, size);
    return hash_combine(domain, time_namespace.st_ino);
}
