/* Where one rank of this member stopped, going by its threads and by how its process ended. */
#ifndef MPITRACE_DIAGNOSIS_HANG_STOP_H
#define MPITRACE_DIAGNOSIS_HANG_STOP_H

#include "trace/diagnosis/hang/hang.h"

struct stop {
    enum rank_state state;
    uint32_t site;
    uint64_t since;
    bool other_threads;    /* that use MPI, are outside it, and may still act */
    bool open_receives;    /* posted, for a sender that the trace does not name */
    bool open_collectives; /* posted, on a communicator that the trace does not name */
};

struct stop stop_find(const struct model *model, uint32_t rank);

#endif
