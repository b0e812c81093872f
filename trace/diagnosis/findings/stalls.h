/*
 * A stall is time outside MPI in which a rank does not compute, though no other task has its CPU:
 * it is blocked, or in the kernel where it moves bytes. Waiting for its own threads, its child
 * processes or its GPU is none, since they compute for it.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_STALLS_H
#define MPITRACE_DIAGNOSIS_FINDINGS_STALLS_H

#include "trace/diagnosis/findings/findings.h"

/* In seconds of the judged time. */
struct stall {
    double blocked, system;
    double in_io; /* the part of those two in segments that move enough bytes to explain it */
    double bytes_read, bytes_written; /* in the segments that stall */
    double for_workers; /* no stall: it is blocked while threads run that are not OpenMP's */
    double for_children, of_children; /* the same for child processes, and their CPU time */
};

struct stalls {
    struct stall *ranks;
};

struct diagnosis;

/* Free `ranks` whatever the status. */
trace_status stalls_measure(struct diagnosis *diagnosis);

static inline double stall_seconds(const struct stall *stall)
{
    return stall->blocked + stall->system;
}

static inline bool stall_is_io(const struct stall *stall)
{
    return stall->in_io >= stall_seconds(stall) / 2;
}

/* NULL if the trace does not tell. */
const struct off_cpu_row *off_cpu_in_segment(const struct results *results, uint32_t rank,
                                             uint32_t segment);

/* Of one rank in one segment. */
struct stall stall_of_row(const struct diagnosis *diagnosis, const struct off_cpu_row *row);

/* Of the segments that hold a serial section, and perhaps parallel regions too. */
struct stall stall_around_section(const struct diagnosis *diagnosis,
                                  const struct serial_row *section);

/* The mean of a finding's ranks, or of the other ranks. */
struct stall stall_mean(const struct diagnosis *diagnosis, const struct finding *finding,
                        bool blamed);

/* Where a finding's ranks stall longest, or NONE. */
trace_status stalls_find_segment(const struct diagnosis *diagnosis, const struct finding *finding,
                                 uint32_t *segment);

/* The rest is in stall_words.c. */

/* "blocked for 0.80 s and in the kernel for 0.11 s, and writes 3.91 MiB". `ending` is a verb's. */
struct words stall_words(const struct diagnosis *diagnosis, const struct stall *stall,
                         const char *ending);

trace_status finding_advise_on_stall(const struct diagnosis *diagnosis, struct finding *finding,
                                     const struct stall *stall, bool is_of_all);

/* Whether stalls are most of why a finding's ranks take longer outside MPI than the others. */
bool finding_is_late_by_stalls(const struct diagnosis *diagnosis, const struct finding *finding);

/* The same for stalls that are I/O, which no better use of threads would mend. */
bool finding_is_late_by_io(const struct diagnosis *diagnosis, const struct finding *finding);

/* The same for being blocked or in the kernel, for any reason. */
bool finding_is_late_outside_own_code(const struct diagnosis *diagnosis,
                                      const struct finding *finding);

/*
 * Appends what such ranks do there instead of computing, if anything. If that is `explained`, it
 * also gives the remedy. `delay` is where they cause the most waiting, or NULL.
 */
trace_status finding_explain_stalls(const struct diagnosis *diagnosis, struct finding *finding,
                                    const struct delay_row *delay, bool *explained);

/* The same for one rank that others wait for in turn. */
trace_status finding_explain_stalled_delay(const struct diagnosis *diagnosis,
                                           struct finding *finding, const struct delay_row *delay,
                                           bool *explained);

/* The same for the one thread that works in a serial section. */
trace_status finding_explain_stalled_section(const struct diagnosis *diagnosis,
                                             struct finding *finding,
                                             const struct serial_row *section, bool *explained);

/* For a cut with too few readings, whose ranks leave their CPUs a good part of it. Or empty. */
struct words stalls_verdict_on_cut(const struct diagnosis *diagnosis);

/* Why a run without findings is not healthy for all that. Empty if nothing here says so. */
struct words stalls_verdict(const struct diagnosis *diagnosis, double healthy_efficiency);

#endif
