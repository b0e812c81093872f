/*
 * The vampir and scalasca formats: a cut, which is a smaller OTF2 archive. It is copied record by
 * record, so it keeps what the analyses do not model. The selected ranks are read in two passes:
 * the survey finds the operations that lie wholly in the cut, and the copy writes those. Memory
 * grows with the window and the largest rank, not with the trace.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_CUT_H
#define MPITRACE_EXPORT_VAMPIR_CUT_H

#include <pthread.h>
#include <stdatomic.h>

#include "viewer/export/export.h"
#include "viewer/export/vampir/call_paths.h"
#include "viewer/export/vampir/file_totals.h"
#include "viewer/export/vampir/layout.h"
#include "viewer/export/vampir/stretches.h"
#include "viewer/export/vampir/target.h"
#include "viewer/export/vampir/threads.h"

/* What the copy does with a record. The last is for a send that completes after the window. */
enum record_action { DROP, KEEP, KEEP_AS_BLOCKING };

/* A record of an operation that its own rank can keep. Its partners may still have it dropped. */
struct kept_record {
    uint64_t position; /* in its location's events */
    uint64_t index;    /* of the operation in its sequence */
    uint32_t sequence; /* or NONE */
    enum record_action action;
    bool is_receive;
};

/* A request that was posted before the window, and is posted again in its first call. */
struct reposted_request {
    uint64_t request;
    bool is_collective;
    struct kept_record record;
};

/* What the survey found out about a location. */
struct location_plan {
    /* The positions of the Enter of the call that is open at the window's start, and of the Leave
     * of the one at its end. These calls are kept with all their records. */
    uint64_t first, last;
    ARRAY(struct kept_record) kept; /* by position */
    ARRAY(struct reposted_request) reposted;
    ARRAY(struct total_record) late_totals; /* recorded after the window, and reaching into it */
    ARRAY(struct file_total) file_totals;   /* that reach over an edge of the window */
    ARRAY(struct late_team_record) late_joins;
    struct late_team_record late_part; /* its position is zero if there is none */
    uint64_t first_event, last_event;  /* in the original; after the copy, in the cut */
    struct stretch_plan stretches;
    uint64_t written;
    bool starts_paused;
    bool has_enter, has_samples; /* the samples in the window */
    struct pool paths;           /* see call_paths.h */
    uint32_t *path_numbers;      /* among the cut's */
};

/* Operations that match by their order: a channel's messages, or a communicator's collectives. */
struct sequence_key {
    uint32_t from, to, comm, tag; /* of collectives: NONE, NONE, `comm`, and the window or NONE */
};

struct operation_sequence {
    struct sequence_key key;
    uint64_t sends;
    ARRAY(uint8_t) incomplete; /* a bit for each operation of which a part is outside the cut */
};

/*
 * The sequences from a block of ranks to another. Each pair has its own index and its own chunks of
 * the list, so that a rank which talks to all others touches only a small part of both.
 */
struct sequence_tile {
    struct map numbers;
    uint32_t next, end; /* what is left of its last chunk */
};

struct cut {
    const struct export_request *request;
    bool is_plain;      /* for Scalasca and Pipit: see docs/export.md */
    struct model model; /* only its definitions and its window */
    struct global_defs globals;
    struct selection selection;
    struct cut_layout layout;
    struct location_plan *plans; /* by location */
    struct team_life *lives;     /* likewise */
    pthread_mutex_t lock;        /* guards the next two */
    ARRAY(struct operation_sequence) sequences;
    KEYED_ARRAY(struct sequence_tile) tiles;
    atomic_bool lacks_messages, has_unknown_records;
    bool has_enter, writes_paths; /* known after the survey */
    struct pool paths;
    struct target *target;
};

/* OTF2 allows CommCreate and CommDestroy only in their collectives, which the plain form lacks. */
static inline bool cut_has_comm_lives(const struct cut *cut)
{
    return !cut->model.windowed && !cut->is_plain;
}

static inline bool cut_has_stretches(const struct cut *cut)
{
    return cut->model.defs.totalled_region != NONE;
}

/* Whether each is also a visit to a region of the cut's own. */
static inline bool cut_names_stretches(const struct cut *cut)
{
    return cut->is_plain && cut_has_stretches(cut);
}

/* The steps, in their order. */
trace_status layout_make(struct cut *cut);
trace_status cut_survey(struct cut *cut);
trace_status cut_copy_events(struct cut *cut);
trace_status cut_copy_definitions(struct cut *cut, const char *note); /* which may be empty */

/* Gives the callbacks every global definition. They leave a failure in `*status`. */
trace_status cut_read_definitions(const struct cut *cut, definition_chooser *choose, void *context,
                                  const trace_status *status);

/* Takes the brackets off a list of parameters. */
#define LIST(...) __VA_ARGS__

#endif
