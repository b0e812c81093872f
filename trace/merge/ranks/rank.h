/*
 * What one rank's journal says of the rank as a whole: its definitions, its clock, its threads, how
 * it ended and what was lost. All that is known without reading its calls, except that a walker may
 * still find a pause or a malformed record.
 */
#ifndef MPITRACE_MERGE_RANKS_RANK_H
#define MPITRACE_MERGE_RANKS_RANK_H

#include <stdatomic.h>

#include "trace/merge/definitions/local.h"
#include "trace/merge/ranks/clocks.h"
#include "trace/merge/ranks/stretches.h"
#include "trace/rules/properties.h"

struct recorded_thread {
    uint32_t number;           /* the journal's */
    uint64_t location, events; /* in the archive; set when that is written */
    uint64_t first_mark;       /* see rank_edges */
};

struct recorded_rank {
    uint32_t number;
    struct journal journal;
    struct local_defs defs;
    ARRAY(struct recorded_thread) threads; /* in order, from number 0 */
    struct recorded_thread resources;      /* their location, which exists if it has events */

    enum rank_end end;
    enum rank_end process_end; /* differs from `end` only where that is RANK_STOPPED */
    uint64_t end_code;
    uint64_t last_tick; /* when it was last seen */
    uint64_t stop_tick; /* where the end is RANK_STOPPED: when it stopped recording */
    bool foreign;       /* the journal is another run's */
    bool malformed;     /* some record outside the definitions made no sense, and was skipped */
    bool paused;
    bool alive;                 /* its process still runs, even if it has stopped recording */
    bool joins_overlap;         /* several threads made intercommunicators at once */
    bool needs_matching;        /* its records alone do not say which messages belong together */
    struct map channel_threads; /* for the walkers: a thread that uses each channel */
    struct rank_edges edges;

    struct clock_measurements measured;
    uint32_t domain; /* these two are set by survey_apply_clocks() */
    struct clock_conversion clock;
};

/*
 * Reads the journal of a rank whose `number` and `defs` are set up, and leaves it open. `run` is
 * the header of any journal of the run.
 */
trace_status recorded_rank_read(struct recorded_rank *rank, const char *folder,
                                const struct journal_header *run);

/* Makes its `defs` again, once they have been emptied. The journal is open. */
trace_status recorded_rank_redefine(struct recorded_rank *rank);

/* Sets `alive`. `any_alive` is shared by the ranks of a run, so that not each has to be watched. */
trace_status recorded_rank_check_alive(struct recorded_rank *rank, atomic_bool *any_alive);

/* Adds PROPERTY_PROCESS_END for a rank that stopped recording. */
trace_status recorded_rank_define_process_end(struct recorded_rank *rank);

void recorded_rank_free(struct recorded_rank *rank);

/* The index in `threads` of the one with the journal's number, or else their count. */
size_t rank_find_thread(const struct recorded_rank *rank, uint64_t number);

/* Adds a note to the definitions for each kind of loss. Call it once the calls have been walked. */
trace_status rank_note_losses(struct recorded_rank *rank);

uint64_t rank_lost_blocks(const struct recorded_rank *rank);

static inline bool rank_is_malformed(const struct recorded_rank *rank)
{
    return rank->malformed || rank->defs.malformed;
}

/* Whether part of its journal or of its live file is missing or makes no sense. */
bool rank_is_damaged(const struct recorded_rank *rank);

bool rank_lost_definitions(const struct recorded_rank *rank);

/* Whether a stream may have gone on after its last block that can be read. */
bool rank_lost_tail(const struct recorded_rank *rank, const struct journal_stream *stream);

/* Whether a stream of a rank that stopped recording is known to hold all up to `stop_tick`. */
bool rank_kept_until_stop(const struct recorded_rank *rank, const struct journal_stream *stream);

/* Whether rank_lost_tail() holds of its definitions or of any stream of calls. */
bool rank_lost_any_tail(const struct recorded_rank *rank);

/* Whether calls are missing from the middle of its streams, through a loss or a pause, or lack
 * partners. */
bool rank_has_gaps(const struct recorded_rank *rank);

#endif
