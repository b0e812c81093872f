/*
 * Stores a rank's receives and collectives in the order in which they were started, although they
 * end in any. Each waits in a queue until it and all before it have ended. One that holds up too
 * many others moves to the pass's `held`, and so does one that never completes.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_OPEN_ENDPOINTS_H
#define MPITRACE_MERGE_CAUSALITY_OPEN_ENDPOINTS_H

#include "trace/merge/causality/pass.h"

/* Set `pass`, and zero the rest. Endpoints are numbered as they are added. */
struct open_endpoints {
    struct causality_pass *pass;
    ARRAY(struct endpoint) queue;
    uint64_t first_number, next_to_store; /* of the queue's first, and of the first that waits */
    struct map held_indexes;              /* by number */
};

trace_status open_endpoints_add(struct open_endpoints *open, const struct endpoint *endpoint,
                                uint64_t *number);

/* One that has not been closed. It stays where it is until the next call. */
struct endpoint *open_endpoints_at(struct open_endpoints *open, uint64_t number);

/* The same for the last time: the caller marks it as complete, cancelled or abandoned. */
struct endpoint *open_endpoints_close(struct open_endpoints *open, uint64_t number);

/* Stores the rest, and frees the queue. */
trace_status open_endpoints_finish(struct open_endpoints *open);

#endif
