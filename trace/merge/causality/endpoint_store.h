/*
 * Lists of endpoints, which any member of the team can add to, and their own member reads in order.
 * An endpoint is stored as its differences from the one before, in 5 to 10 bytes as a rule.
 *
 * A list is a series of small pieces, so that thousands can be written or read side by side with
 * one piece of each in memory. Lists belong to groups, such as all the sends to one rank, and only
 * an open group takes memory for its lists. What outgrows memory goes to a scratch file. The first
 * error stays in `status`, and from then on all lists seem empty.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_ENDPOINT_STORE_H
#define MPITRACE_MERGE_CAUSALITY_ENDPOINT_STORE_H

#include "trace/base/varint.h"
#include "trace/merge/causality/endpoint.h"
#include "trace/team/batch.h"

enum { STORE_PIECE_SIZE = 2048, CODER_COMMS = 8 };

/* What the next endpoint of a piece is compared with. */
struct endpoint_coder {
    struct endpoint last;
    uint64_t comms[CODER_COMMS]; /* the last keys, by local_comm */
};

/* A piece that is still growing. */
struct piece_draft {
    uint32_t member;
    byte_array bytes;
    struct endpoint_coder coder;
};

struct endpoint_store {
    struct map groups; /* the offset of each one's last piece */
    size_t piece_size; /* may be lowered */
    trace_status status;
    /* The rest is private. */
    struct batch_stream stream;
    KEYED_ARRAY(struct piece_draft) drafts;
    size_t most_drafts;
    byte_array unsaved; /* what follows the file's bytes */
    const char *folder;
    int file;
    uint64_t file_size;
};

/* The store must not move. Up to `lists` lists, and some more, can grow at once without waste. */
void store_start(struct endpoint_store *store, const struct team *team, size_t lists,
                 const char *folder);

/* A zeroed one may be freed too. */
void store_free(struct endpoint_store *store);

/* Adding to another member's list starts a batch_stream, which store_deliver() finishes. */
void store_add(struct endpoint_store *store, uint32_t member, uint64_t group, uint32_t list,
               const struct endpoint *endpoint);

/* Collective: makes all that was added readable, and agrees on `status` and the store's. */
trace_status store_deliver(struct endpoint_store *store, trace_status status);

/* The same for a member that has added only to its own lists. Not collective. */
trace_status store_flush(struct endpoint_store *store);

struct stored_piece {
    uint64_t offset;
    uint32_t list, size;
};

struct endpoint_group {
    struct endpoint_store *store;
    ARRAY(struct stored_piece) pieces; /* by list, then in order */
};

/* The group is zeroed, or was open before. One that nothing was added to has no pieces. */
trace_status group_open(struct endpoint_group *group, struct endpoint_store *store, uint64_t key);
void group_close(struct endpoint_group *group);

/* Whether a piece is the first of its list. */
static inline bool group_starts_list(const struct endpoint_group *group, size_t piece)
{
    return piece == 0 || group->pieces.items[piece].list != group->pieces.items[piece - 1].list;
}

struct endpoint_reader {
    const struct endpoint_group *group;
    size_t next_piece, end_piece;
    byte_array buffer;
    struct span records;
    struct endpoint_coder coder;
};

struct endpoint_reader group_read_list(const struct endpoint_group *group, uint32_t list);

/* Reads one list after the other. */
struct endpoint_reader group_read_all(const struct endpoint_group *group);

/* Returns false at the end. A reader that has given its last endpoint holds no memory. */
bool endpoint_read(struct endpoint_reader *reader, struct endpoint *endpoint);
void endpoint_reader_free(struct endpoint_reader *reader);

static inline bool endpoint_reader_is_done(const struct endpoint_reader *reader)
{
    return reader->records.at == reader->records.end && reader->next_piece == reader->end_piece;
}

#endif
