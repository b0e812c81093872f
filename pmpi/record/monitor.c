#include "pmpi/record/monitor.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/record/bounded.h"
#include "pmpi/record/proc_file.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/source.h"
#include "pmpi/record/thread.h"
#include "pmpi/record/usage.h"

/* The pause is a tenth of the run so far, within these bounds. */
enum { SHORTEST_PAUSE_NS = 20000000, LONGEST_PAUSE_NS = 900000000 };

static struct stream stream;
static pthread_t thread;
static bool is_running;
static atomic_int must_stop;

/* Once the journal has stopped, each heartbeat replaces the last, so that the slot never fills. */
static void take_back_heartbeat(void)
{
    static struct {
        uint8_t *cursor;
        uint64_t time;
        uint32_t literals;
    } stop;
    if (stop.cursor) {
        stream.time = stop.time;
        stream.literals = stop.literals;
        stream_commit(&stream, stop.cursor);
        live_rewind(&stream.live, stream.slot->block.size);
    } else if (stream.cursor <= stream.limit) {
        stop = (__typeof__(stop)){stream.cursor, stream.time, stream.literals};
    }
}

static void observe(void *unused)
{
    (void)unused;
    if (journal_stop_cause()) {
        take_back_heartbeat();
    } else {
        SOURCES_CALL(monitor, &stream);
    }
    struct clock_values now = clock_read_all();
    stream_put_data(&stream, JOURNAL_CLOCK, now.ticks, FIELDS(now.monotonic, now.realtime), NULL,
                    0);
    bounded_note_time(now);
    recorder_notice_stop();
    live_copy_all(false);
    threads_ask_for_check();
}

/* A process ends with its last thread. The main one is still counted then, as a zombie. */
static bool are_only_own_threads_left(void)
{
    static char text[16384];
    usage_count_read(proc_file_read(&proc_own_status, text, sizeof text));
    return *proc_find(text, "\nState:") == 'Z' &&
           proc_find_number(text, "\nThreads:") == 1 + guest_thread_count;
}

static void *run(void *unused)
{
    struct cpu_usage counted = {0};
    for (uint64_t began = clock_nanoseconds(CLOCK_MONOTONIC); !must_stop;) {
        uint64_t pause = (clock_nanoseconds(CLOCK_MONOTONIC) - began) / 10;
        pause = pause < SHORTEST_PAUSE_NS  ? SHORTEST_PAUSE_NS
                : pause > LONGEST_PAUSE_NS ? LONGEST_PAUSE_NS
                                           : pause;
        /* All ranks wake at the same moments, so that the delays to each other do not add up. */
        if (pause == LONGEST_PAUSE_NS)
            pause -= clock_nanoseconds(CLOCK_REALTIME) % pause;
        syscall(SYS_futex, &must_stop, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_nsec = pause});
        usage_count_thread(&counted);
        section_run(observe, NULL);
        if (thread_any_has_ended() && are_only_own_threads_left())
            exit(0);
    }
    return unused;
}

void monitor_start(void)
{
    if (!stream_open(&stream, JOURNAL_STREAM_MONITOR, 0))
        return;
    observe(NULL);
    is_running = guest_start_thread(&thread, run);
}

void monitor_stop(void)
{
    if (!is_running)
        return;
    must_stop = 1;
    syscall(SYS_futex, &must_stop, FUTEX_WAKE_PRIVATE, 1);
    /* This thread itself may be the one that runs the exit handlers. */
    if (!pthread_equal(thread, pthread_self()))
        guest_join_thread(thread);
    is_running = false;
    observe(NULL);
}
