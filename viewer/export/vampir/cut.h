/*
 * A cut copies an OTF2 archive record by record, so it keeps what the analyses do not model. The
 * selected ranks are read twice: a survey finds the operations that lie wholly in the cut, and the
 * copy writes those. Memory grows with the window and the largest rank, not with the trace.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_CUT_H
#define MPITRACE_EXPORT_VAMPIR_CUT_H

#include <pthread.h>
#include <stdatomic.h>

#include "trace/read/global_defs.h"
#include "viewer/export/export.h"
#include "viewer/export/vampir/layout.h"
#include "viewer/export/vampir/target.h"

enum verdict { DROP, KEEP, KEEP_AS_BLOCKING };

/* One record of an operation. */
struct ruling {
    uint64_t position; /* in its location's events */
    uint64_t index;    /* of the operation in its strand */
    uint32_t strand;   /* or NONE */
    enum verdict verdict;
    bool is_receive;
};

/* A request that was posted before the window, and is posted again in its first call. */
struct carried {
    uint64_t request;
    bool is_collective;
    struct ruling ruling;
};

/* What the survey found out about a location. */
struct plan {
    /* The positions of the Enter of the call that is open at the window's start, and of the Leave
     * of the one at its end. These calls are kept with all their records. */
    uint64_t first, last;
    ARRAY(struct ruling) rulings; /* by position */
    ARRAY(struct carried) carried;
    uint64_t first_event, last_event; /* of the original, and after the copy of the cut */
    uint64_t written;
};

/* The messages of a channel, or the collectives of a communicator or window, in their order. */
struct strand {
    uint32_t from, to, comm, tag; /* only `comm` for collectives; the others are NONE */
};

struct strand_state {
    struct strand strand;
    uint64_t sends;
    ARRAY(uint8_t) broken; /* a bit for each operation of which a part is outside the cut */
};

struct cut {
    const struct export_request *request;
    struct model model; /* only its definitions and its window */
    struct global_defs globals;
    struct selection selection;
    struct layout layout;
    struct plan *plans;   /* by location */
    pthread_mutex_t lock; /* of the next two */
    ARRAY(struct strand_state) strands;
    struct map strand_numbers;
    atomic_bool lacks_messages;
    struct target *target;
};

/* The steps, in their order. */
trace_status layout_make(struct cut *cut);
trace_status cut_survey(struct cut *cut);
trace_status cut_copy_events(struct cut *cut);
trace_status cut_copy_definitions(struct cut *cut, const char *note); /* which may be empty */

/* Gives the callbacks every global definition. They leave a failure in `*status`. */
trace_status cut_read_definitions(const struct cut *cut,
                                  void (*choose)(OTF2_GlobalDefReaderCallbacks *callbacks),
                                  void *context, const trace_status *status);

/* Takes the brackets off a list of parameters. */
#define LIST(...) __VA_ARGS__

#define ON_DEFINITION(kind, callback)                                                              \
    OTF2_GlobalDefReaderCallbacks_Set##kind##Callback(callbacks, callback)

static inline OTF2_CallbackCode cut_proceed(trace_status *kept, trace_status status)
{
    *kept = status;
    return status == TRACE_OK ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

#endif
