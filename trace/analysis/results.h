/*
 * What the analyses find, as plain tables that only member 0 of the team holds. Durations are in
 * ticks, and indexes refer to the model and its definitions. A table is in the order of its leading
 * fields, has no rows of zeros unless it has one for each rank, host or bin, and is the same for
 * any team and any number of threads. docs/analysis.md defines each figure.
 *
 * Tables hold all that was recorded. What compares ranks is about the judged time alone, the part
 * of the run in which all of them were recorded, and so are the fields called `judged`.
 *
 * Where events were totalled, what needs the ranks' events side by side is an estimate for the
 * whole run: waiting, the ideal network, the critical path and delay costs.
 */
#ifndef MPITRACE_ANALYSIS_RESULTS_H
#define MPITRACE_ANALYSIS_RESULTS_H

#include "trace/analysis/calibration_results.h"
#include "trace/analysis/device_results.h"
#include "trace/analysis/group_results.h"
#include "trace/analysis/io_results.h"
#include "trace/analysis/off_cpu_results.h"
#include "trace/analysis/profile_results.h"
#include "trace/analysis/thread_results.h"
#include "trace/model/model.h"

/* compute + mpi + unrecorded is the rank's part of the run. */
struct rank_row {
    uint64_t compute, mpi, unrecorded;
    uint64_t wait, io, polling; /* parts of mpi; the first and the last can overlap */
    struct {
        uint64_t compute, mpi, wait, io, polling;
    } judged;
    uint64_t unsampled;         /* totalled time in MPI at sites that have no call in detail */
    uint32_t unsampled_site;    /* that has the most of it */
    uint64_t startup, shutdown; /* from its first event to its part of the run, and after it */
    uint64_t progress_until;    /* when its part ends, or a call began that never returned */
    uint64_t calls;             /* on all its threads */
    uint64_t critical;          /* on the critical path */
    uint64_t delay_direct, delay_indirect; /* the waiting that it causes */
    bool missing;                          /* it has no events, and counts in no mean */
};

struct host_row {
    uint32_t ranks;
    uint64_t compute, mpi, wait; /* summed over its ranks */
    uint64_t least_compute, most_compute;
    uint64_t delay_cost;
    uint64_t bytes_within, bytes_out, bytes_in;
};

/* Fractions; NAN where the trace cannot give one. */
struct efficiency {
    double parallel, load_balance, communication, serialization, transfer;
};

/* A function's row has a region. The others have a site too: for a line, the first of its own. */
struct call_row {
    uint32_t region, site;
    uint64_t calls, ticks, wait;
    uint64_t unjudged_ticks, unjudged_wait; /* their parts in gaps, or outside the run */
    uint64_t unsampled_ticks;               /* of `ticks`, whose waiting no kept call tells */
    uint64_t io_wait_ticks;                 /* of `ticks`, in calls that only complete file I/O */
    uint64_t tiny_messages; /* under TINY_BELOW bytes, that it posted to send or to receive */
    uint64_t bytes;
    struct instance longest;
    struct rank_spread spread; /* of `ticks`, over the ranks that make the call */
};

/* A line that waits for nonblocking file I/O above all counts as I/O. */
static inline enum mpi_group call_row_group(const struct model *model, const struct call_row *row)
{
    return row->io_wait_ticks > row->ticks / 2 ? GROUP_FILE : site_region(model, row->site)->group;
}

static inline uint64_t call_row_judged(const struct call_row *row)
{
    return row->ticks - row->unjudged_ticks;
}

static inline uint64_t call_row_judged_wait(const struct call_row *row)
{
    return row->wait - row->unjudged_wait;
}

/* The computation in a segment, over the run. */
struct segment_row {
    uint32_t segment;
    uint64_t visits;
    struct rank_spread ticks; /* over the ranks that run it */
};

struct volume {
    uint64_t messages, bytes;
};

struct matrix_row {
    uint32_t from, to;
    uint64_t messages, bytes;
};

/* One for each size_class(). */
enum { SIZE_BINS = 57 };

struct collective_row {
    uint32_t region; /* that posted it */
    uint64_t calls;  /* counted on each rank */
    uint64_t sent, received;
};

struct one_sided_row {
    uint32_t origin, target;
    uint64_t puts, gets, atomics;
    uint64_t sent, received; /* by the origin */
};

/* `rank` is NONE in the tables by site and by pattern, and `site` in those by rank and pattern. */
struct wait_row {
    enum pattern pattern;
    uint32_t rank, site;
    uint64_t count, ticks, judged_ticks;
    uint64_t uncertain; /* the part that the clocks could explain */
    struct instance worst;
    uint32_t worst_cause; /* the rank that the worst instance waited for */
};

/* `in_call` rows are about the MPI call that ends the segment, less its waiting. */
struct critical_row {
    uint32_t rank, segment;
    bool in_call;
    uint64_t ticks;
};

struct critical_interval {
    uint64_t begin, end;
    uint32_t location;
};

struct delay_row {
    uint32_t rank, segment;
    bool in_call;
    uint64_t direct, indirect; /* waiting caused, summed over the ranks that wait */
    uint64_t uncertain;        /* the part of those two that the clocks could explain */
    uint64_t own_ticks;        /* that this rank spends there over the run */
    uint64_t others_ticks;     /* the mean of the other ranks */
    uint32_t wait_site;        /* where most of the direct waiting is */
    struct instance worst;     /* of the waits there */
};

/* The visits to a segment on all ranks. A slow one takes clearly longer than their mean. */
struct variation_row {
    uint32_t segment;
    uint64_t visits, ticks, slow_visits, slow_ticks;
    uint64_t excess;      /* of the slow ones over the mean */
    uint64_t long_excess; /* its part in delays that are too long for an interruption */
    /* Its parts in visits that follow the thread's last slow one as that did its own, or not. */
    uint64_t regular_excess, irregular_excess;
    uint64_t repeated_excess; /* and in those that come right after a slow one */
};

/* Empty unless an ideal network leaves waiting that is worth explaining. See variation.h. */
struct variation {
    uint64_t chain_ticks; /* of that waiting, if no visit differed from the mean */
    ARRAY(struct variation_row) segments;
};

/* The objects of one kind that a rank never freed. See leaks.h. */
struct leak {
    uint32_t rank;
    enum object_kind kind;
    uint64_t count;
    uint32_t sites[2];   /* the lines that made the most; the second may be NONE */
    uint64_t from_first; /* of `count`: exactly, or at least */
    bool is_exact;
    bool goes_on; /* the first line still makes them in the second half of the run */
};

struct time_bin {
    uint64_t begin, end;
    uint64_t compute, mpi, wait, unrecorded; /* summed over ranks */
    struct rank_spread judged_compute;
    struct efficiency efficiency;
};

/* Messages never received, or requests never completed, that are alike. */
struct incomplete_row {
    uint32_t rank, site;
    enum pending_kind kind;
    uint32_t peer, tag, comm; /* of the first; NONE if unknown */
    uint64_t first_time;
    uint64_t count, bytes;
};

/* A figure that the trace does not give is UNKNOWN. */
#define UNKNOWN UINT64_MAX

struct quality {
    bool complete;
    uint64_t clock_uncertainty_ns, clock_mean_uncertainty_ns, shifted_events, largest_shift_ns;
    uint64_t flush_ticks;         /* summed over ranks */
    double tracer_share;          /* of the ranks' time, estimated; NAN if unknown */
    uint64_t unsent_receives;     /* whose send is not in the trace */
    uint64_t backward_messages;   /* received before they were sent */
    uint64_t partial_collectives; /* that some rank never joined */
    text_array warnings;          /* what the trace lacks and what that costs, in plain words */
    bool casts_doubt;             /* one of them may make the figures of the recorded time wrong */
};

/* The most that an error of the clocks can do to the waiting of a rank, or at a site. */
struct uncertainty_row {
    uint32_t index;
    uint64_t uncertain;       /* counted as waiting, but may be none */
    uint64_t hidden;          /* not counted as waiting, but may be */
    uint64_t hidden_in_sends; /* not counted as waiting for a late receiver, but may be */
    uint64_t displaced;       /* counted as MPI, but may be computation that a shift cut off */
};

/* Less than one of so many parts of the run would not show in a figure that is given in percent. */
enum { SLIGHT_PARTS_OF_RUN = 100 };

/* Empty unless the model has a clock error. */
struct uncertainty {
    ARRAY(struct uncertainty_row) ranks, sites;
    struct uncertainty_row of_ranks, of_threads; /* sums; the second counts every thread */
    bool noticeable;                             /* so it is worth saying, and may shift a blame */
};

enum coverage_level {
    COVERAGE_ENOUGH,  /* the judged time stands for the run */
    COVERAGE_PARTIAL, /* it has figures, but the rest may differ */
    /* With these two the run has no efficiencies. */
    COVERAGE_TOO_LITTLE,
    COVERAGE_HIDES_END, /* the job did not finish, and may have hung unrecorded */
};

struct coverage {
    enum coverage_level level;
    double share;        /* that is judged, of all ranks' time that was meant to be recorded */
    bool uneven;         /* the ranks recorded different times, so their totals do not compare */
    bool unplaced_loss;  /* records were lost, and the trace does not say when */
    double detail_share; /* of the judged time, in which all ranks have their events */
    bool lacks_sample;   /* the detail cannot tell waiting from transfer */
    uint32_t unsampled_site; /* takes much time, but the detail has no call of it; or NONE */
};

struct results {
    unsigned analysed; /* the ANALYSE_ flags that ran, with those that they need */

    /* ANALYSE_SUMMARY. The waiting in these needs ANALYSE_WAITS. */
    uint64_t run_ticks;        /* model.end - model.begin */
    uint64_t judged_ticks;     /* the same less its gaps: T in the efficiencies */
    uint64_t recorded_ticks;   /* the same less the least that any rank lacks */
    uint64_t rank_ticks;       /* the same less what each rank lacks, summed over the ranks */
    uint64_t standstill_ticks; /* at the end: each rank has ended, or waits for ever */
    uint32_t recorded_ranks;   /* those with events */
    struct coverage coverage;
    ARRAY(struct rank_row) ranks;
    ARRAY(struct host_row) hosts;
    struct efficiency efficiency;
    ARRAY(struct call_row) functions, lines, sites;
    ARRAY(struct segment_row) segments;
    ARRAY(struct matrix_row) matrix;
    struct volume messages, within_hosts, between_hosts, sizes[SIZE_BINS];
    ARRAY(struct collective_row) collectives;
    ARRAY(struct one_sided_row) one_sided;
    ARRAY(struct file_row) files;
    struct file_io_results file_io;
    ARRAY(struct incomplete_row) never_completed;
    struct quality quality;
    struct device_results devices;
    struct off_cpu_results off_cpu;

    /* ANALYSE_WAITS */
    ARRAY(struct wait_row) waits_by_pattern, waits_by_rank, waits_by_site;
    ARRAY(struct incomplete_row) never_received;
    struct uncertainty uncertainty;

    /* ANALYSE_IDEAL: the run time on an ideal network, to compare with judged_ticks */
    uint64_t ideal_ticks;
    uint64_t least_ideal_ticks, most_ideal_ticks; /* what the clocks leave possible */
    struct other_worlds other_worlds;
    struct calibration calibration;

    /* ANALYSE_GROUPS */
    struct group_results groups;

    /* ANALYSE_CRITICAL_PATH; the intervals, in order of time, with ANALYSE_CRITICAL_INTERVALS */
    uint64_t critical_ticks;
    ARRAY(struct critical_row) critical;
    ARRAY(struct critical_interval) critical_intervals;

    /* ANALYSE_DELAYS */
    ARRAY(struct delay_row) delays;
    struct variation variation; /* with ANALYSE_IDEAL too */

    /* ANALYSE_LEAKS */
    ARRAY(struct leak) leaks;

    /* ANALYSE_OVER_TIME */
    ARRAY(struct time_bin) over_time;

    struct profile profile;

    /* ANALYSE_THREADS */
    struct thread_results threads;
};

static inline bool results_lack_ranks(const struct results *results)
{
    return results->recorded_ranks < results->ranks.count;
}

static inline struct uncertainty_row results_rank_uncertainty(const struct results *results,
                                                              uint32_t rank)
{
    return rank < results->uncertainty.ranks.count ? results->uncertainty.ranks.items[rank]
                                                   : (struct uncertainty_row){0};
}

static inline struct uncertainty_row results_site_uncertainty(const struct results *results,
                                                              uint32_t site)
{
    const struct uncertainty *all = &results->uncertainty;
    const struct uncertainty_row *row =
        all->sites.count
            ? bsearch(&site, all->sites.items, all->sites.count, sizeof *row, compare_indexes)
            : NULL;
    return row ? *row : (struct uncertainty_row){0};
}

static inline uint64_t results_recorded_on_all(const struct results *results)
{
    return results_lack_ranks(results) ? 0 : results->judged_ticks;
}

#endif
