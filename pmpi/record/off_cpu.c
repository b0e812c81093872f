#include "pmpi/record/off_cpu.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/thread.h"
#include "pmpi/record/usage.h"
#include "trace/base/order.h"

enum {
    RATION = 2000,     /* a reading is paid for by so many times its cost */
    MOST_THREADS = 4,  /* that have readings at once, since each holds two descriptors */
    ROUND = 4,         /* readings */
    PARTS_OF_LONG = 32 /* what is this much shorter than a round's first piece ends no reading */
};

/* In microseconds. A reading that seems dearer was preempted. */
enum { MOST_SAVED = 500000, BETWEEN_ROUNDS = 1000, DEAREST_READING = 60 };

static atomic_int started_threads;

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount - earlier(amount, over);
}

/* Fills in the first `count` numbers of a file. One that the program has closed stays so. */
static bool read_numbers(const struct guest_file *file, uint64_t *numbers, size_t count)
{
    char text[128], *at = text;
    if (!guest_file_is_open(file))
        return false;
    usage_count_read(sizeof text - 1);
    ssize_t size = pread(file->descriptor, text, sizeof text - 1, 0);
    size = size < 0 ? 0 : size;
    usage_count_read(size - (sizeof text - 1));
    text[size] = '\0';
    for (size_t i = 0; i < count; i++) {
        if (!(at = strpbrk(at, "0123456789")))
            return false;
        numbers[i] = strtoull(at, &at, 10);
    }
    return true;
}

static uint64_t nanoseconds_of(struct timeval time)
{
    return time.tv_sec * UINT64_C(1000000000) + time.tv_usec * 1000;
}

static void read_children(struct kernel_counts *counts)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    counts->children = nanoseconds_of(usage.ru_utime) + nanoseconds_of(usage.ru_stime);
}

static void read_switches(struct kernel_counts *counts)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    counts->system = nanoseconds_of(usage.ru_stime);
    counts->voluntary_switches = usage.ru_nvcsw;
    counts->involuntary_switches = usage.ru_nivcsw;
}

/* This comes last: when asked for the CPU time, the scheduler may end the thread's turn. */
static void read_clocks(struct kernel_counts *counts)
{
    counts->wall = clock_nanoseconds(CLOCK_MONOTONIC);
    counts->cpu = clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}

static uint64_t count_switches(const struct kernel_counts *counts)
{
    return counts->voluntary_switches + counts->involuntary_switches;
}

/* A kernel that does not keep the time in the queue for a CPU may still have the file, of zeros. */
static bool read_queued(const struct off_cpu *state, struct kernel_counts *counts)
{
    uint64_t numbers[3];
    if (!read_numbers(&state->schedstat, numbers, COUNT_OF(numbers)) || !numbers[2])
        return false;
    counts->queued = numbers[1];
    return true;
}

/* The kernel counts a read of this file when it is over. */
static bool read_bytes(struct off_cpu *state, struct kernel_counts *counts)
{
    uint64_t numbers[4], own_read = state->own.bytes_read, own_written = state->own.bytes_written;
    if (!read_numbers(&state->io, numbers, COUNT_OF(numbers)))
        return false;
    counts->bytes_read = later(counts->bytes_read, excess(numbers[0], own_read));
    counts->bytes_written = later(counts->bytes_written, excess(numbers[1], own_written));
    counts->io_calls = numbers[2] + numbers[3];
    return true;
}

/*
 * A thread that never gave up its CPU was not blocked, which needs no file and also covers quotas
 * and a hypervisor's theft. A sandbox may count no switches at all.
 */
static void add_time_off(struct off_cpu *state, const struct kernel_counts *now, bool knows_queued)
{
    const struct kernel_counts *last = &state->last, *own = &state->own;
    uint64_t off = excess(now->wall - last->wall, now->cpu - last->cpu + own->wall);
    uint64_t *totals = state->totals;
    totals[JOURNAL_USAGE_OFF_CPU] += off;
    if (now->voluntary_switches - last->voluntary_switches <= own->voluntary_switches) {
        totals[JOURNAL_USAGE_PREEMPTED] += knows_queued || count_switches(now) ? off : 0;
    } else if (knows_queued) {
        uint64_t queued = earlier(now->queued - last->queued, off);
        totals[JOURNAL_USAGE_PREEMPTED] += queued;
        totals[JOURNAL_USAGE_BLOCKED] += off - queued;
    } else if (now->involuntary_switches == last->involuntary_switches) {
        totals[JOURNAL_USAGE_BLOCKED] += off;
    }
}

/* The kernel samples system time once a tick, so it can report some long after it was spent. */
static void add_system_time(struct off_cpu *state, const struct kernel_counts *now)
{
    uint64_t reported = state->system_left + excess(now->system, state->last.system);
    reported = excess(reported, state->own.cpu);
    uint64_t taken = earlier(reported, excess(now->cpu - state->last.cpu, state->own.cpu));
    state->totals[JOURNAL_USAGE_SYSTEM] += taken;
    state->system_left = reported - taken;
}

static bool start(struct off_cpu *state)
{
    if (started_threads++ >= MOST_THREADS) {
        started_threads--;
        state->due = UINT64_MAX;
        return false;
    }
    guest_file_open(&state->schedstat, "/proc/thread-self/schedstat", O_RDONLY);
    guest_file_open(&state->io, "/proc/thread-self/io", O_RDONLY);
    state->last = state->own = (struct kernel_counts){0};
    state->system_left = 0;
    return true;
}

void off_cpu_stop(struct off_cpu *state)
{
    if (atomic_exchange(&state->is_started, false)) {
        guest_file_close(&state->schedstat);
        guest_file_close(&state->io);
        started_threads--;
    }
    /* Or a program that starts a thread for each call would pay for a reading in each. */
    state->due = state->paid_until;
}

/* Returns whether the totals have the bytes. */
static bool update_totals(struct off_cpu *state)
{
    struct kernel_counts now = state->last;
    read_switches(&now);
    bool has_switched = count_switches(&now) != count_switches(&state->last);
    bool knows_queued = (has_switched || !count_switches(&now)) && read_queued(state, &now);
    bool knows_bytes = read_bytes(state, &now);
    read_children(&now);
    read_clocks(&now);
    if (state->is_started) {
        state->totals[JOURNAL_USAGE_CHILDREN] += excess(now.children, state->last.children);
        state->io_calls += excess(now.io_calls, state->last.io_calls);
        add_time_off(state, &now, knows_queued);
        add_system_time(state, &now);
        state->totals[JOURNAL_USAGE_BYTES_READ] += now.bytes_read - state->last.bytes_read;
        state->totals[JOURNAL_USAGE_BYTES_WRITTEN] += now.bytes_written - state->last.bytes_written;
    }
    state->is_started = true;
    state->last = now;
    state->own.wall = state->own.cpu = state->own.voluntary_switches = 0;
    return knows_bytes;
}

/* `piece` is the length of the call or computation that has just ended. */
static void plan_next(struct off_cpu *state, uint64_t began, uint64_t piece)
{
    uint64_t now = clock_now(), millisecond = recorder.ticks_per_millisecond;
    uint64_t cost = earlier(now - began, DEAREST_READING * millisecond / 1000);
    uint64_t pause = BETWEEN_ROUNDS * millisecond / 1000;
    state->paid_until =
        later(state->paid_until, excess(now, MOST_SAVED * millisecond / 1000)) + RATION * cost;
    if (state->left_in_round == 0) {
        state->left_in_round = ROUND;
        state->spacing = earlier(piece / PARTS_OF_LONG, pause);
    }
    state->due =
        --state->left_in_round ? began + state->spacing : later(state->paid_until, began + pause);
}

static void put_reading(void *argument)
{
    struct thread *thread = argument;
    struct off_cpu *state = &thread->off_cpu;
    if (!state->is_started && !start(state))
        return;
    bool knows_bytes = update_totals(state);
    state->totals[JOURNAL_USAGE_IO_CALLS] = knows_bytes ? state->io_calls + 1 : 0;
    stream_put_data(&thread->calls, JOURNAL_USAGE, 0, state->totals, JOURNAL_USAGE_FIELDS, NULL, 0);
}

void off_cpu_put_reading(struct thread *thread, uint64_t time)
{
    if (recorder.modes & (RECORDER_WAITING | RECORDER_STOPPED | RECORDER_OFF))
        return;
    uint64_t began = clock_now();
    section_run(put_reading, thread);
    if (thread->off_cpu.is_started)
        plan_next(&thread->off_cpu, began, excess(time, thread->calls.time));
}

void off_cpu_put_extra_reading(struct thread *thread, uint64_t time)
{
    if (thread->off_cpu.paid_until < time + MOST_SAVED * recorder.ticks_per_millisecond / 1000)
        off_cpu_put_reading(thread, time);
}

bool off_cpu_begin_own_work(struct kernel_counts *before)
{
    struct thread *thread = thread_current();
    if (!thread || !thread->off_cpu.is_started || thread->off_cpu.is_in_own_work)
        return false;
    thread->off_cpu.is_in_own_work = true;
    read_switches(before);
    read_clocks(before);
    return true;
}

/* Being preempted there is no fault of the writing. */
void off_cpu_end_own_work(const struct kernel_counts *before)
{
    struct off_cpu *state = &thread_current()->off_cpu;
    struct kernel_counts now;
    read_switches(&now);
    read_clocks(&now);
    state->own.cpu += now.cpu - before->cpu;
    if (now.voluntary_switches != before->voluntary_switches) {
        state->own.wall += excess(now.wall - before->wall, now.cpu - before->cpu);
        state->own.voluntary_switches += now.voluntary_switches - before->voluntary_switches;
    }
    state->is_in_own_work = false;
}
