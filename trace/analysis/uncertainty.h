/*
 * What an error of the hosts' clocks can do to the waiting. A part of a wait for another host may
 * be no waiting at all: it is uncertain. A call may also have waited longer than it seems to: that
 * is hidden waiting, which passes for transfer. Matching notes how long each call may have waited.
 *
 * Where the merger moved the end of a call to after its partner came, the computation that follows
 * lost that time: it was displaced.
 */
#ifndef MPITRACE_ANALYSIS_UNCERTAINTY_H
#define MPITRACE_ANALYSIS_UNCERTAINTY_H

#include "trace/analysis/matching.h"

/* The part of a rank's wait, from `begin` to `end`, that the clocks could explain. */
static inline uint64_t uncertain_waiting(const struct model *model, uint32_t rank, uint32_t cause,
                                         uint64_t until, uint64_t begin, uint64_t end)
{
    if (!model->clock_error.most)
        return 0;
    uint64_t error = model_clock_error(model, rank, model->defs.locations.items[cause].rank);
    return overlap(begin, end, until - earlier(until, error), until);
}

/* A partner for which a call waits, or may wait. */
struct partner {
    uint64_t came, error; /* the second is how far the first can be off, and is not 0 */
    bool receives;        /* so the call is a send's */
    bool replayed;        /* the ideal replay makes the call wait for it */
    bool has_rivals;      /* another may have come last, which the replay does not know of */
};

/* Notes it for call `index`. Only one thread at a time may do so for a rank. */
void uncertainty_note(const struct study *study, uint32_t rank, uint32_t index,
                      struct partner partner);

/* Whether a call that need not wait for its partner may have returned before that came. */
static inline bool may_have_passed(uint64_t enter, uint64_t leave, uint64_t came, uint64_t error)
{
    return error && came <= enter + error && came + error >= leave;
}

#endif
