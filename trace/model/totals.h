/*
 * What a thread did in its totalled stretches, whose events the tracer gave up: the run is its
 * calls and visits, and these. Only the parts say when. The other rows are of all its stretches
 * together, and several may have one key. What a row does not know is NONE.
 */
#ifndef MPITRACE_MODEL_TOTALS_H
#define MPITRACE_MODEL_TOTALS_H

#include "trace/model/communication.h"
#include "trace/model/file_calls.h"
#include "trace/model/gaps.h"

/* A piece of a stretch over which MPI's time is taken to be spread evenly. */
struct totalled_part {
    uint64_t begin, end;
    uint64_t mpi;
    bool is_unrecorded;
};

/* There is one for each site, in their order. */
struct site_total {
    uint32_t site;
    uint64_t calls, ticks, bytes, tiny_messages;
    uint64_t polling, io_wait; /* of `ticks`: in polls that fail, and in waits for file I/O alone */
    uint64_t longest_begin, longest_end;
    uint64_t unmatched; /* the ticks of calls that were kept without all of their records */
    /*
     * How much of `ticks` and `unmatched` a tick of a kept call stands for: for each further tick
     * that the detail counts it as or, if there are none such, for each of its own.
     */
    double per_further_tick, per_tick;
    double per_further_call, per_call; /* the same of `calls` */
};

/* The computation between two sites. */
struct pair_total {
    uint32_t pair;
    uint64_t visits, ticks;
};

/* What the kernel counted in those visits of a pair that had two readings to themselves. */
struct usage_total {
    uint32_t pair;
    uint32_t kind; /* an enum usage_kind */
    uint64_t amount;
};

/* Sends, by peer or by class of sizes. Cancelled ones are negative, so only sums mean anything. */
struct send_total {
    uint32_t key;
    uint64_t messages, bytes;
};

struct collective_total {
    uint32_t region, comm, operation;
    uint64_t calls, sent, received;
};

struct access_total {
    uint32_t target;
    enum access_kind kind;
    uint64_t count, sent, received;
};

/* Operations of MPI-IO whose sizes have one highest bit. */
struct transfer_total {
    uint32_t file;
    enum io_kind kind;
    uint64_t count, bytes, ticks;
};

struct handle_total {
    uint32_t site;
    enum object_kind kind;
    bool freed;
    uint64_t count;
};

struct totalled_times {
    uint64_t ticks, mpi, inactive; /* the last two are parts of the first */
};

/* Its times include those in stretches of visits that were kept. */
struct visit_total {
    uint32_t region, parent;
    uint64_t visits;
    struct totalled_times all, self;
};

/* A thread's tasks, waits or parts in a parallel region, or that region from fork to join. */
struct team_total {
    uint32_t region, context, parallel_region;
    uint32_t location; /* whose they are */
    uint32_t size;     /* of the team */
    bool is_fork;
    uint64_t count, ticks, self, mpi;
};

/* What a counter counted outside MPI in a region, or with NONE on the whole thread. */
struct counter_total {
    uint32_t metric, region;
    uint64_t count, self, mpi;
};

struct sample_total {
    uint32_t context;
    bool in_mpi;
    uint64_t count;
};

/* The visits to a step's region that began in one stretch. */
struct step_total {
    uint32_t region;
    uint64_t until, count;
};

struct thread_totals {
    gap_array stretches;               /* whatever the window */
    ARRAY(struct totalled_part) parts; /* likewise; they cover the stretches, in order */
    ARRAY(struct step_total) steps;    /* likewise, in order. Of a region, all or none */
    ARRAY(uint32_t) unmatched;         /* the calls that lack a record, in order */
    uint64_t calls;                    /* the window's share of those in them */
    double judged_share;               /* of its time in MPI in them */
    ARRAY(struct site_total) sites;
    ARRAY(struct pair_total) pairs;
    ARRAY(struct usage_total) usage;
    ARRAY(struct send_total) peers, sizes;
    ARRAY(struct collective_total) collectives;
    ARRAY(struct access_total) accesses;
    ARRAY(struct transfer_total) transfers;
    ARRAY(struct handle_total) handles;
    file_call_array file_calls; /* without `begin` and `end` */
    ARRAY(struct visit_total) visits;
    ARRAY(struct team_total) teams;
    ARRAY(struct counter_total) counters;
    /* Samples are given up at other times than calls, so these are already the window's. */
    ARRAY(struct sample_total) samples;
    bool cuts_samples;
};

/* The three do not overlap. */
struct stretch_time {
    uint64_t compute, mpi, unrecorded;
};

/* The thread's totalled time between two times. Those of adjacent spans add up. */
struct stretch_time thread_totals_between(const struct thread_totals *totals, uint64_t begin,
                                          uint64_t end);

/* The same outside some gaps. */
struct stretch_time thread_totals_outside(const struct thread_totals *totals, const gap_array *gaps,
                                          uint64_t begin, uint64_t end);

/* The part of one of its figures that is taken to lie in the judged time. */
static inline uint64_t thread_totals_judged(const struct thread_totals *totals, uint64_t figure)
{
    return totals->judged_share < 1 ? (uint64_t)(totals->judged_share * figure) : figure;
}

/* NULL if the site has none. */
struct site_total *thread_totals_of_site(const struct thread_totals *totals, uint32_t site);

/* Leaves one row for each site, in order. */
void thread_totals_join_sites(struct thread_totals *totals);

/* Empties the rows that do not say when, but for the samples. */
void thread_totals_clear_rows(struct thread_totals *totals);
void thread_totals_free(struct thread_totals *totals);

#endif
