/*
 * Readings of how long a thread has been off its CPU, and why, where an MPI call begins or ends.
 * One costs microseconds, so they are rationed to under a thousandth of the thread's time. They
 * come in rounds: the first falls where a long call or computation ends, and the next few enclose
 * single ones, from which the analysis learns how to divide what lies between rounds.
 */
#ifndef MPITRACE_RECORD_OFF_CPU_H
#define MPITRACE_RECORD_OFF_CPU_H

#include <stdatomic.h>

#include "pmpi/guest/guest.h"
#include "trace/journal/format.h"

/* What the kernel has counted for a thread. Times are in nanoseconds. */
struct kernel_counts {
    uint64_t wall, cpu, system, queued, children;
    uint64_t voluntary_switches, involuntary_switches;
    uint64_t bytes_read, bytes_written, io_calls;
};

struct off_cpu {
    uint64_t due;        /* the tick from which the next reading may be taken */
    uint64_t paid_until; /* the tick by which the readings so far are within their ration */
    uint64_t spacing;    /* in ticks, between those of this round */
    uint32_t left_in_round;
    atomic_bool is_started; /* a thread may end while another stops the recording */
    bool is_in_own_work;
    struct guest_file schedstat, io;
    struct kernel_counts last;
    /* The tracer's: all its bytes, and the rest since `last`. `wall` is only time off the CPU. */
    struct kernel_counts own;
    uint64_t io_calls;    /* the total */
    uint64_t system_left; /* reported by the kernel, and not yet in the totals */
    uint64_t totals[JOURNAL_USAGE_FIELDS];
};

struct thread;

/*
 * Writes a reading for the ENTER or LEAVE at `time`, which must be written next. It is for the
 * calling thread, which need not be in a section.
 */
void off_cpu_put_reading(struct thread *thread, uint64_t time);

/* The same out of turn, where much depends on it, unless the thread is far beyond its ration. */
void off_cpu_put_extra_reading(struct thread *thread, uint64_t time);

/* Makes a reading due at once. */
static inline void off_cpu_hasten(struct off_cpu *state)
{
    state->due = state->due == UINT64_MAX ? UINT64_MAX : 0;
}

/* Around the tracer's writing, whose waiting is none of the program's. Safe in a signal handler. */
bool off_cpu_begin_own_work(struct kernel_counts *before);
void off_cpu_end_own_work(const struct kernel_counts *before);

/* In a section, when the thread or the recording ends. A later thread goes on from its totals. */
void off_cpu_stop(struct off_cpu *state);

#endif
