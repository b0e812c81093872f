/*
 * The first step of a merge: finds which run a folder of journals holds, and reads all but the
 * calls of the ranks that this member of the team owns. Later steps visit those ranks through it.
 */
#ifndef MPITRACE_MERGE_RANKS_SURVEY_H
#define MPITRACE_MERGE_RANKS_SURVEY_H

#include "trace/base/workers.h"
#include "trace/merge/ranks/rank.h"

/* Sums over the whole run. */
struct survey_totals {
    uint64_t journal_bytes;
    uint64_t finalized, running;            /* ranks */
    uint64_t damaged;                       /* ranks that lost part of their journal */
    uint64_t with_gaps;                     /* see rank_has_gaps() */
    uint64_t lost_definitions;              /* ranks */
    uint64_t joins_overlap, needs_matching; /* ranks */
    uint64_t further_threads, sample_streams;
    uint64_t stretches; /* of calls that were totalled */
};

enum journal_source {
    JOURNALS_OF_THIS_JOB, /* the members are its ranks */
    JOURNALS_IN_FOLDER,   /* their job may still be running */
    JOURNALS_FROM_PACK,
};

/* The owner sets the first group of members, and zeroes the rest. */
struct run_survey {
    const struct team *team;
    unsigned threads;
    progress_callback *progress; /* may be NULL */
    enum journal_source source;
    bool will_sync;                               /* the archive, if the run proves complete */
    const struct map *corrected_keys;             /* see joins.h; may be NULL */
    char directory[PATH_MAX], journals[PATH_MAX]; /* the run's folder, and the one within it */

    struct journal_header header;     /* of the lowest rank that has one */
    struct known_functions functions; /* empty unless some rank lost definitions */
    struct budget budget;
    uint64_t id;
    uint32_t ranks;
    ARRAY(struct recorded_rank) own;
    struct survey_totals totals;
    uint64_t last_time; /* at which any rank was seen, in ns */
    bool is_reduced;    /* some detail was given up to fit the budget */
};

/* Collective, with an agreed status. Adds to `unified`, and sets the clocks. */
trace_status survey_read(struct run_survey *survey, struct unified_defs *unified,
                         struct clocks *clocks);

/* Collective: gives the own ranks their clocks' conversions, and renews `last_time`. */
void survey_apply_clocks(struct run_survey *survey, const struct clocks *clocks);

/* Collective: renews `totals`, after walkers may have found pauses or malformed records. */
void survey_update_totals(struct run_survey *survey);

void survey_free(struct run_survey *survey);

static inline bool survey_is_complete(const struct run_survey *survey)
{
    return survey->totals.finalized == survey->ranks && survey->totals.damaged == 0;
}

/* Whether the archive holds all that the journals do. */
static inline bool survey_is_final(const struct run_survey *survey)
{
    return survey_is_complete(survey) && !survey->is_reduced;
}

/* Where an own rank is in `own`, and in the arrays that other steps keep beside it. */
static inline size_t survey_index_of(const struct run_survey *survey, uint32_t rank)
{
    return rank - survey->own.items[0].number;
}

/* That many threads, or as many as the limit on open files allows, and at least one. */
unsigned survey_usable_threads(unsigned threads);

typedef trace_status survey_job(struct recorded_rank *rank, void *context);

/* Not collective: does a job for each own rank, with its journal open. `stage` may be NULL. */
trace_status survey_for_each_rank(struct run_survey *survey, unsigned threads, const char *stage,
                                  survey_job *job, void *context);

#endif
