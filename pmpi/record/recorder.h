/*
 * Starts and ends a rank's recording, and holds the modes that decide whether a call is recorded
 * and may take the fast path.
 */
#ifndef MPITRACE_RECORD_RECORDER_H
#define MPITRACE_RECORD_RECORDER_H

#include <stdatomic.h>

#include "pmpi/record/journal.h"

enum recorder_mode {
    RECORDER_WAITING = 1, /* for MPI_Init, and so for a journal */
    RECORDER_PAUSED = 2,
    RECORDER_STOPPED = 4, /* the journal takes no more; the rank still does its part in Finalize */
    RECORDER_OFF = 8,     /* finished, failed to start, or in a forked child */
    RECORDER_DETAILED = 16,     /* each call records more than the fast path does */
    RECORDER_SYSTEM_CLOCK = 32, /* CLOCK_MONOTONIC is in use, which the fast path cannot read */
};

struct recorder {
    atomic_uint modes;       /* zero while calls may take the fast path */
    uint64_t fold_ticks;     /* the longest gap in a run of polls; zero if they are not folded */
    atomic_uint resumptions; /* how many pauses have ended */
    uint64_t long_ticks;     /* in less than this, a thread hardly leaves its CPU and comes back */
    uint64_t ticks_per_millisecond;
};

extern __attribute__((visibility("hidden"))) struct recorder recorder;

struct source;

/* Only recorder_notice_stop() and recorder_announce_end() may be called outside a section. */

/* At the first MPI call. The list of sources ends with NULL. */
void recorder_prepare(struct source *const *sources);

/* Fills in what the header says of this host and its clock. */
void recorder_describe_host(struct journal_header *header);

/* Once the journal has been created, on the thread that initialised MPI. */
void recorder_start(void);

/* Stops recording if the journal can take no more. Not in a signal handler. */
void recorder_notice_stop(void);

/* Says that the process is about to end without MPI_Finalize. */
void recorder_announce_end(enum journal_end how, int status);

/* Ends the journal, or a recording that never got one. */
void recorder_finish(void);

#endif
