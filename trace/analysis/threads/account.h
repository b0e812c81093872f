/*
 * Accounts for the time of one rank's threads. account.c goes through each thread's spans,
 * totalled.c moves what was only totalled to where it belongs, serial.c finds the code that leaves
 * threads outside every team, and bins.c divides the time into the parts of the run.
 */
#ifndef MPITRACE_ANALYSIS_THREADS_ACCOUNT_H
#define MPITRACE_ANALYSIS_THREADS_ACCOUNT_H

#include "trace/analysis/tally.h"
#include "trace/analysis/threads/rows.h"
#include "trace/model/scaling.h"

/* Time to leave out, for questions that mostly come in order of time. */
struct time_filter {
    gap_array gaps;
    uint32_t hint;
    const struct run_detail *detail; /* or NULL. With it, the gaps and the ticks are by its clock */
};

/* The ticks between two times that it lets through. */
uint64_t time_filter_pass(struct time_filter *filter, uint64_t begin, uint64_t end);

/* One of the rank's forks. */
struct execution {
    uint32_t row;
    uint32_t members;
    uint64_t ticks;
    uint64_t least_idle, most_useful, least_useful;
    uint32_t busiest_index;
    uint32_t stay; /* of the thread that was last in it, or NONE */
};

/* The time of the thread being gone through in one fork, or outside all. */
struct stay {
    uint32_t fork, index;
    uint32_t last_wait; /* a row, or NONE */
    struct thread_time time;
};

struct membership {
    uint32_t thread, fork;
};

struct account {
    const struct model *model;
    const struct rank *rank;
    uint32_t number, first_location, timelines;
    uint32_t threads; /* that count, at any time */

    /* Each leaves out what the one before does: then a thread's calls, and then those of all. */
    struct time_filter judged, outside_own_calls, outside_mpi;

    struct thread_row *rows; /* by timeline */
    struct execution *executions;
    ARRAY(struct stay) stays; /* the first is outside all forks */
    ARRAY(struct membership) memberships;
    struct construct_rows constructs;
};

/* The ticks between two times that are judged, and in the rank's part of the run. */
static inline uint64_t account_ticks(const struct account *account, struct time_filter *filter,
                                     uint64_t begin, uint64_t end)
{
    return time_filter_pass(filter, later(begin, account->rank->begin),
                            earlier(end, account->rank->end));
}

/* A part of one of the current thread's spans, whatever its mix. A team's idleness is imbalance. */
struct thread_time account_span(struct account *account, const struct thread_span *span,
                                uint64_t begin, uint64_t end);

/* The current thread's stay in the fork of one of its spans. NULL without memory. */
struct stay *account_stay(struct account *account, const struct thread_span *span);

/* The row of a wait in one of the forks, or in NONE. */
trace_status account_wait_row(struct account *account, uint32_t region, uint32_t context,
                              uint32_t fork, struct thread_wait_row **row);

/* Whether a fork, or one around it, is an execution of the region with this row. */
bool account_is_in_region(const struct account *account, uint32_t fork, uint32_t row);

/* The model's segment that a thread is in at a time. */
uint32_t account_segment(const struct account *account, uint32_t location, uint64_t time);

/* `bins` has `bin_count` items. Call account_free() whatever the status. */
trace_status account_rank(struct account *account, const struct model *model, uint32_t number,
                          struct thread_bin *bins, uint64_t bin_count);
void account_free(struct account *account);

/* The judged share of one of a total's figures. */
uint64_t totalled_share(struct account *account, const struct construct_total *total,
                        uint64_t figure);

/* The first is for the current thread, and the second follows all threads. */
trace_status totalled_add_constructs(struct account *account, uint32_t location);
trace_status totalled_add_regions(struct account *account);

/* The threads that a totalled region leaves outside every team. */
uint32_t totalled_outsiders(const struct account *account, const struct construct_total *total);

/* Once all else is accounted for. */
trace_status fitting_apply_totals(struct account *account);

trace_status serial_add_sections(struct account *account);

/* Sets `marked` in the finished rows. */
trace_status marked_find_regions(struct account *account);

/* The first is for the current thread, and the second for the time outside the rank's part. */
void bins_add_spans(struct account *account, const struct timeline *line, const span_array *spans,
                    struct thread_bin *bins, uint64_t count);
void bins_add_outside(const struct account *account, struct thread_bin *bins, uint64_t count);

/* The threads' time between two moments in which the rank is in MPI_Init, MPI_Finalize or dead. */
uint64_t account_outside(const struct account *account, uint64_t begin, uint64_t end);

/* Takes up to `wanted` off a figure, and returns how much that was. */
static inline uint64_t take_ticks(uint64_t *ticks, uint64_t wanted)
{
    wanted = earlier(wanted, *ticks);
    *ticks -= wanted;
    return wanted;
}

#endif
