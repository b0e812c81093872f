/*
 * Where a stream stands between two records: what is open, and what came last. The fold needs it to
 * go on from there, and the merger to take up the events after a totalled stretch.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_STATE_H
#define MPITRACE_JOURNAL_TOTALS_STATE_H

#include "trace/journal/totals/totals.h"

enum {
    TOTALS_MAX_DEPTH = 256,
    TOTALS_MAX_REQUESTS = 16384,
    TOTALS_MAX_METRICS = 16,
    TOTALS_FIELDS = 6, /* the most that the tracer gives a record of a call or a frame */
};

/* A call, region or construct that is open. */
struct totals_frame {
    uint32_t kind;   /* of the record that opened it, or zero if that was lost */
    uint32_t deeper; /* regions and constructs in it that are too deep to have a frame */
    uint64_t fields[TOTALS_FIELDS];
    uint64_t entered;
    uint64_t learnt; /* of a call, what it has completed; of a FORK, its team's size */
};

/* A request that was posted, and not seen to end on this thread. */
struct totals_request {
    uint64_t number; /* among its thread's */
    uint64_t posted; /* when its call was entered */
    struct totals_site site;
    uint32_t kind; /* of the record that posted it */
    uint64_t fields[TOTALS_FIELDS];
};

/* A time in which a stream's records were folded. Adjacent ones add up. */
struct totals_stretch {
    uint64_t begin, end;                /* the last time before it, and its own last */
    uint64_t calls;                     /* or samples */
    uint64_t mpi, unrecorded, flushing; /* ticks; the second were paused or lost */
    uint64_t pauses, losses;            /* PAUSE and RESUME records; gaps in the stream */
};

/* All zeros is the start of a stream. Only what is in use of the arrays is ever touched. */
struct totals_state {
    uint64_t time, posted; /* as in a block's header; the first is 0 at the start */
    struct totals_site last_call;
    uint64_t last_left;  /* when that returned */
    uint64_t last_ticks; /* the recorded ticks since then */
    uint64_t is_paused;
    uint64_t forgotten_requests; /* open ones for which there was no room; the oldest are kept */
    uint64_t io_file, io_until;  /* the last transfer of MPI-IO that ended */
    struct {
        uint64_t is_open, time, fields[TOTALS_FIELDS];
    } file_call; /* the last record */
    struct {
        uint64_t time, fields[JOURNAL_USAGE_FIELDS];
        uint64_t mpi;                                  /* ticks since then */
        uint64_t has_next, next[JOURNAL_USAGE_FIELDS]; /* that belongs to the next timed record */
    } usage;
    struct {
        uint64_t set, count, values[TOTALS_MAX_METRICS];
    } reading;
    uint64_t caller_count, callers[TOTALS_MAX_KEYS - 2]; /* FRAME records before the next sample */
    /* The members above are all of one type, and are encoded in their order. */
    uint32_t depth, request_count;
    struct totals_frame frames[TOTALS_MAX_DEPTH];        /* outermost first */
    struct totals_request requests[TOTALS_MAX_REQUESTS]; /* by number */
};

void totals_state_clear(struct totals_state *state);
void totals_state_copy(struct totals_state *to, const struct totals_state *from);

/* Returns NULL if that request is not open. */
const struct totals_request *totals_state_find(const struct totals_state *state, uint64_t number);

/* For a request that another thread has completed. */
void totals_state_forget(struct totals_state *state, uint64_t number);

/* Forgets the newest requests until totals_state_encoded_size() is at most `size`, or none is left.
 */
void totals_state_shrink(struct totals_state *state, size_t size);

/* As for totals, with records of the kinds STATE, OPEN_FRAMES and OPEN_REQUESTS, in that order. */
size_t totals_state_encoded_size(const struct totals_state *state);
size_t totals_state_encode(const struct totals_state *state, uint64_t *progress, uint8_t *out,
                           size_t size);

/* A STATE replaces all that `state` held, and the other two add to it. */
bool totals_state_decode(struct totals_state *state, struct span literals);

void totals_state_visit_names(const struct totals_state *state, totals_name_visitor *visit,
                              void *context);

/* All zeros is no stretch. */
void totals_stretch_add(struct totals_stretch *stretch, const struct totals_stretch *more);

/* Writes one literal of the kind STRETCH, and returns its end. */
enum { TOTALS_STRETCH_ROOM = 96 };
uint8_t *totals_stretch_encode(const struct totals_stretch *stretch, uint8_t *out);

struct totals_stretch totals_stretch_of(const uint64_t fields[JOURNAL_MAX_FIELDS]);

/* Adds any among literals. */
bool totals_stretch_decode(struct totals_stretch *stretch, struct span literals);

#endif
