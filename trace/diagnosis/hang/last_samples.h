/* What a rank that stopped outside MPI was doing, going by its samples since its last call. */
#ifndef MPITRACE_DIAGNOSIS_HANG_LAST_SAMPLES_H
#define MPITRACE_DIAGNOSIS_HANG_LAST_SAMPLES_H

#include "trace/model/model.h"

enum cpu_use {
    CPU_NOT_SAMPLED,
    CPU_UNKNOWN, /* it was sampled, but left MPI too shortly before the end */
    CPU_NONE,
    CPU_LITTLE,
    CPU_BUSY,
};

struct last_samples {
    enum cpu_use use;
    uint64_t ticks;       /* that the use is about */
    uint32_t count;       /* in that time, on all threads */
    uint32_t in_function; /* those in the user's function that has the most, or beneath it */
    uint32_t frame;       /* the line of that function with the most; NONE without samples */
    uint32_t via;         /* the library's frame under most of that line's samples, or NONE */
};

/* The last moment at which a rank of this member is known to have lived. */
uint64_t rank_last_seen(const struct model *model, uint32_t rank);

/* For a rank of this member, whose last call returned at `since`. Does not depend on the window. */
trace_status last_samples_find(const struct model *model, uint32_t rank, uint64_t since,
                               struct last_samples *found);

#endif
