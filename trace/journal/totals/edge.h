/*
 * What the merger must know of a totalled stretch to pair the records on either side of it: how
 * many messages it held on each channel, and how many collectives on each communicator, window and
 * file. With the stream's state (state.h) and the stretch's sums, these counts are its edge state.
 *
 * Counts add up in any order. Where they outgrow their room, the channels of a peer become one
 * count and a sum of hashes, by which the merger can still find a point where both sides agree.
 * What does not fit even so is marked as unknown, and the merger leaves out the records that depend
 * on it.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_EDGE_H
#define MPITRACE_JOURNAL_TOTALS_EDGE_H

#include "trace/base/map.h"
#include "trace/journal/totals/fold.h"

enum { EDGE_MAX_ROWS = 16384, EDGE_LEAST_ENCODED = 256 };

/* Journals hold these numbers. Fields that are not named are zero. */
enum edge_kind {
    /* `key` is edge_comm_key(), `peer` a world rank or, on MPI_COMM_SELF, JOURNAL_ANY. */
    EDGE_SENT,     /* key, peer, tag, count */
    EDGE_RECEIVED, /* the same, counted where they complete */
    /* Messages on any channels. `sum` adds edge_hash() of each, and cancelled sends subtract. */
    EDGE_SENT_TO,       /* peer, count, sum */
    EDGE_RECEIVED_FROM, /* the same */
    /* Collectives. `peer` is the journal's number of what they are on. */
    EDGE_ON_COMM, /* peer, count, and for `sum` 1 if it was freed */
    EDGE_ON_WINDOW,
    EDGE_ON_FILE,
    /* In the next two, `count` and `sum` are the lowest and the highest of some numbers. */
    EDGE_UNKNOWN_ON, /* tag: one of the three kinds before. The counts on those may be too low */
    EDGE_STRAYS,     /* peer: the thread of requests that ended here, and were not in the state;
                        tag: 1 for receives */
    EDGE_STEPS,      /* peer: a region that is a step; count: its visits. They may be dropped */
    EDGE_KINDS,
};

enum edge_flags {
    EDGE_LACKS_SENDS = 1,
    EDGE_LACKS_RECEIVES = 2,
    EDGE_CANCELS_SENDS = 4,
    EDGE_HAS_EPOCHS = 8, /* records of the kind RMA_GROUP_SYNC, which are not counted */
};

struct edge_row {
    uint32_t kind, peer, tag;
    uint64_t key;
    uint64_t count, sum;
};

/* The first two functions are not asked about communicators 0 and 1. */
struct edge_names {
    void *context;
    /* As in totals_hooks. */
    uint32_t (*world_rank)(void *context, enum journal_kind definition, uint32_t number,
                           uint32_t peer);
    /* The `key` of a COMM record, or 0 if that is not known. */
    uint64_t (*comm_key)(void *context, uint32_t number);
    bool (*is_step)(void *context, uint32_t region);
};

/* It takes 700 KB, of which only the rows in use are touched. */
struct edge_counts {
    unsigned flags;
    uint32_t count;
    /* The rest is private, except for reading `rows`. */
    struct edge_names names;
    uint32_t index_size;
    bool has_peer_rows;
    struct edge_row rows[EDGE_MAX_ROWS];
    uint16_t index[2 * EDGE_MAX_ROWS];
};

/* `names`, or any function in it, may be NULL. Messages that need them are then unknown. */
void edge_start(struct edge_counts *edge, const struct edge_names *names);

/* For the start of a stretch. Passing over records may have added some counts. */
void edge_clear(struct edge_counts *edge);

/* With these, a fold adds to `edge`. */
struct totals_hooks edge_hooks(struct edge_counts *edge);

/*
 * Writes one literal of the kind EDGE into `size` bytes, at least EDGE_LEAST_ENCODED, and returns
 * its size. To fit, it coarsens `edge`.
 */
size_t edge_encode(struct edge_counts *edge, uint8_t *out, size_t size);

/* Adds any among literals. Returns false if one is malformed. */
bool edge_decode(struct edge_counts *edge, struct span literals);

/* The same without adding them up. */
typedef void edge_visitor(void *context, struct edge_row row);
bool edge_read(struct span literals, unsigned *flags, edge_visitor *visit, void *context);

/* The predefined communicators need no definition. */
static inline uint64_t edge_comm_key(uint32_t number, uint64_t key)
{
    return number <= JOURNAL_COMM_SELF ? number : key;
}

/* Sums are compared in these bits, so that each takes six bytes. */
#define EDGE_SUM_MASK ((UINT64_C(1) << 42) - 1)

static inline uint64_t edge_hash(uint64_t key, uint32_t tag)
{
    return hash_combine(key, tag) | 1;
}

/* Whether a record of MPI-IO counts as a collective on its file, which is its first field. */
bool edge_is_file_collective(unsigned kind, const uint64_t *fields);

#endif
