#include "pmpi/record/monitor.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/source.h"
#include "pmpi/record/usage.h"

/* The pause is a tenth of the run so far, within these bounds. */
enum { SHORTEST_PAUSE_NS = 20000000, LONGEST_PAUSE_NS = 900000000 };

_Atomic pid_t monitor_thread_id;

static struct stream stream;
static pthread_t thread;
static bool is_running;
static atomic_int must_stop;

static void observe(void)
{
    SOURCES_CALL(monitor, &stream);
    struct clock_values now = clock_read_all();
    stream_put_data(&stream, JOURNAL_CLOCK, now.ticks, FIELDS(now.monotonic, now.realtime), NULL,
                    0);
    recorder_notice_stop();
}

static void *run(void *unused)
{
    struct cpu_usage counted = {0};
    monitor_thread_id = syscall(SYS_gettid);
    for (uint64_t began = clock_nanoseconds(CLOCK_MONOTONIC); !must_stop;) {
        uint64_t pause = (clock_nanoseconds(CLOCK_MONOTONIC) - began) / 10;
        pause = pause < SHORTEST_PAUSE_NS  ? SHORTEST_PAUSE_NS
                : pause > LONGEST_PAUSE_NS ? LONGEST_PAUSE_NS
                                           : pause;
        syscall(SYS_futex, &must_stop, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_nsec = pause});
        usage_count_thread(&counted);
        observe();
    }
    return unused;
}

void monitor_start(void)
{
    if (!stream_open(&stream, JOURNAL_STREAM_MONITOR, 0))
        return;
    observe();
    is_running = guest_start_thread(&thread, run);
}

void monitor_stop(void)
{
    if (!is_running)
        return;
    must_stop = 1;
    syscall(SYS_futex, &must_stop, FUTEX_WAKE_PRIVATE, 1);
    pthread_join(thread, NULL);
    is_running = false;
    observe();
}
