/*
 * The time that the ranks' threads lose, by cause and place, and what mending that would save.
 *
 * A loss is in seconds of its rank's computation: its threads' idle time, divided among them. The
 * run gets shorter only by as much as its longest computation does, so a loss on a rank that then
 * waits for others saves less, or nothing.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_THREAD_LOSSES_H
#define MPITRACE_DIAGNOSIS_FINDINGS_THREAD_LOSSES_H

#include "trace/analysis/results.h"

/* In seconds. No fork or barrier takes so long by itself, if each thread has a core. */
static const double LONGEST_MEETING = 1e-3;

enum thread_cause {
    CAUSE_CROWDING,
    CAUSE_UNEVEN,
    CAUSE_SERIAL,
    CAUSE_LOCK,
    CAUSE_TINY_REGIONS,
    THREAD_CAUSES,
};

/* On one rank, at one place. */
struct thread_loss {
    enum thread_cause cause;
    uint32_t rank;
    double seconds;
    bool latent; /* it will cost that only once the rank has more than one CPU */
    const struct serial_row *serial;    /* of a serial section, or of a team that is too small */
    const struct parallel_row *region;  /* of any other */
    const struct thread_wait_row *wait; /* the lock, or a barrier inside the region; or NULL */
    double wait_ticks;                  /* that the threads lose at that, in this region */
    double barriers;                    /* the threads' waits at all those inside the region */
};

struct rank_losses {
    uint32_t threads;                   /* that could share its work */
    bool forks;                         /* it has a parallel region, if only of one thread */
    double seconds[THREAD_CAUSES], all; /* without the latent */
    double saved; /* the part of `all` that the run would gain by, if all were mended */
};

struct thread_losses {
    ARRAY(struct thread_loss) list;
    struct rank_losses *ranks;
    double saving[THREAD_CAUSES]; /* of run time */
    double mean[THREAD_CAUSES];   /* over the ranks */
};

struct diagnosis;

/* Needs the diagnosis' placement. Call thread_losses_free() whatever the status. */
trace_status thread_losses_measure(struct diagnosis *diagnosis);
void thread_losses_free(struct thread_losses *losses);

/* The mean size of a region's teams. */
static inline double parallel_row_size(const struct parallel_row *row)
{
    return row->ticks ? (double)row->team_ticks / row->ticks : row->most_size;
}

/* How many threads work in a serial section: one, unless it is a small team. */
double serial_working_threads(const struct diagnosis *diagnosis, const struct serial_row *row);

/* What a cause has at stake beside the findings so far. It may be too little to matter. */
double thread_losses_stake(const struct diagnosis *diagnosis, enum thread_cause cause);

/* A rank's part in the saving from a cause. */
double thread_losses_blame(const struct thread_losses *losses, uint32_t rank,
                           enum thread_cause cause);

/* The losses of one cause at one place in the code, on some ranks. */
struct thread_place {
    const struct thread_loss *worst; /* NULL if there is no such place */
    double share;                    /* of the cause's losses on those ranks */
};

struct loss_choice {
    enum thread_cause cause;
    const uint32_t *ranks; /* ascending */
    size_t rank_count;
    uint32_t segment; /* NONE for any */
    bool latent;
};

bool loss_is_chosen(const struct thread_loss *loss, const struct loss_choice *choice);

enum { THREAD_PLACES = 3 };

/* The costliest first. */
trace_status thread_losses_places(const struct diagnosis *diagnosis,
                                  const struct loss_choice *choice,
                                  struct thread_place places[THREAD_PLACES]);

#endif
