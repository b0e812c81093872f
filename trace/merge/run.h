/*
 * A run that is being merged: the ranks that this member of the team owns, and what all members
 * know of the whole. The steps of a merge are declared here in their order. Each is collective and
 * agrees its status.
 */
#ifndef MPITRACE_MERGE_RUN_H
#define MPITRACE_MERGE_RUN_H

#include <stdatomic.h>

#include "trace/merge/driver.h"
#include "trace/merge/places.h"
#include "trace/merge/rank.h"
#include "trace/merge/store.h"

/* Beside the journals, if they came out of a pack. */
#define RUN_PLACES_FILE "places"

/* Sums over the whole run. */
struct run_totals {
    uint64_t journal_bytes;
    uint64_t finalized, running, missing; /* ranks */
    uint64_t damaged;                     /* ranks that lost part of their journal */
    uint64_t with_holes;                  /* see rank_has_holes() */
    uint64_t further_threads, sample_streams;
};

enum run_origin {
    RUN_IN_JOB,    /* the members are its ranks */
    RUN_IN_FOLDER, /* it may still be running */
    RUN_UNPACKED,
};

struct run {
    struct merge_driver driver;
    enum run_origin origin;
    char directory[PATH_MAX], journals[PATH_MAX];
    uint64_t id;
    uint32_t ranks;
    ARRAY(struct rank) own;

    struct catalog catalog;
    struct clocks clocks;
    struct places places;
    struct run_totals totals;
    uint64_t last_moment;
    atomic_bool seen_running;

    /* What the causality pass found; see skeleton.h. */
    struct store nodes;
    bool has_shifts, has_verdicts;
    uint64_t left_out; /* receives and collectives, over the whole run */

    struct pool notes; /* on member 0, once the definitions are written */
};

static inline bool run_is_complete(const struct run *run)
{
    return run->totals.finalized == run->ranks && run->totals.damaged == 0;
}

/* Reads the headers and definitions of the journals in DIRECTORY/journal, and sets the clocks. */
trace_status run_survey(struct run *run, const char *directory, enum run_origin origin,
                        const struct merge_driver *driver);

/* Renews `totals` and `last_moment`. */
void run_total(struct run *run);

/* Matches messages and collectives, and decides what to shift and what to leave out. */
trace_status run_restore_causality(struct run *run, const char *scratch_folder);

/* Writes the archive into a folder that is empty and that all members share. */
trace_status run_write_archive(struct run *run, const char *folder);

/* Not collective. Call it after run_survey(), even one that failed. */
void run_free(struct run *run);

/* The driver's threads, or as many as the limit on open files allows. */
unsigned run_usable_threads(const struct merge_driver *driver);

typedef trace_status rank_job(struct run *run, struct rank *rank, void *context);

/* Not collective: does a job for each own rank, on threads, with the rank's journal open. */
trace_status run_for_each_rank(struct run *run, const char *stage, rank_job *job, void *context);

#endif
