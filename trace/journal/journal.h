/*
 * Finds the intact blocks of one rank's journal and of its live file, and reads them. It checks all
 * that it reads, never writes, and allows for a writer that is still at work.
 */
#ifndef MPITRACE_JOURNAL_JOURNAL_H
#define MPITRACE_JOURNAL_JOURNAL_H

#include <limits.h>
#include <stdbool.h>

#include "trace/base/array.h"
#include "trace/base/map.h"
#include "trace/journal/journal_file.h"

enum {
    JOURNAL_MAX_RANKS = 1 << 20,
    JOURNAL_MAX_THREADS = 1 << 16,
    JOURNAL_MAX_RECORDS_SIZE = JOURNAL_SLOT_SIZE - sizeof(struct journal_slot),
    JOURNAL_MAX_BLOCK_SIZE = JOURNAL_SLOT_SIZE + sizeof(struct journal_block),
};

/* Where a block is: in the journal, or in a slot of the live file. */
struct journal_extent {
    uint64_t offset; /* of the block's header */
    uint64_t flush_begin, flush_end;
    uint32_t sequence;
    uint32_t size : 26;
    uint32_t is_copied : 1;   /* so that `offset` is in the file of snapshot.h */
    uint32_t follows_gap : 1; /* records before it were lost */
    uint32_t is_piece : 1;    /* see manifest.h */
    uint32_t is_stretch : 1;  /* no block, but the stream's totalled stretch number `offset` */
    uint32_t live : 1;
    uint32_t cut : 1; /* its file ends inside it, and `size` is what is left */
};

/*
 * A running writer takes back the last records in a slot, and puts others in their place. So that
 * every reading of the block gives the same, its end is kept as the scan found it.
 */
struct journal_tail {
    uint64_t block; /* the offset of its extent */
    uint32_t size;
    bool is_torn; /* it was changing, so it may end inside a record */
    uint8_t records[];
};

/* A string of bytes, which lies in that many of its stream's `parts`. */
struct journal_bytes {
    uint32_t first, count;
};

/* A time whose records were given up. They are in the stream's totals. */
struct journal_stretch {
    uint64_t begin, end; /* in ticks: the last time before it, and that of its last record */
    struct journal_bytes edge;
};

struct journal_stream {
    uint32_t kind, thread;
    ARRAY(struct journal_extent) blocks; /* in the order of their records */
    struct journal_slot *slot;           /* the head of its slot, if the stream ends in one */
    struct journal_tail *tail;           /* of a slot with calls, or NULL */
    uint32_t lost_blocks;                /* before the last one, wholly or in part */
    ARRAY(struct journal_stretch) stretches;
    struct journal_bytes totals; /* of all stretches */
    ARRAY(struct journal_extent) parts;
};

/* Returns NULL if none of that block is kept. */
static inline const struct journal_tail *journal_tail_of(const struct journal_stream *stream,
                                                         const struct journal_extent *extent)
{
    return extent->live && stream->tail && stream->tail->block == extent->offset ? stream->tail
                                                                                 : NULL;
}

/* Whether it makes its thread one of the trace's. */
static inline bool journal_stream_is_of_thread(const struct journal_stream *stream)
{
    return stream->kind == JOURNAL_STREAM_CALLS || stream->kind == JOURNAL_STREAM_SAMPLES;
}

enum journal_state {
    JOURNAL_ABSENT,
    JOURNAL_UNREADABLE, /* it is no journal, or nothing of it is left */
    JOURNAL_VALID,
};

struct journal {
    const char *folder; /* the one that holds the file; not owned */
    uint32_t rank;
    enum journal_state state;
    enum journal_lock lock;
    struct journal_header header;
    ARRAY(struct journal_stream) streams; /* by thread, then kind */
    uint64_t file_size;                   /* when it was opened, even if it is not valid */
    uint64_t size;                        /* of the journal, as far as it was read */
    uint64_t damaged_bytes;               /* that held something which is nowhere else */
    uint64_t cut_bytes;                   /* of those: a last block's, inside which the file ends */
    bool has_damaged_header;              /* so that `header` holds whatever was there */
    bool has_live_file;
    bool is_bounded;       /* it has manifests, and stale bytes between its blocks */
    bool has_copied_calls; /* so that those since the last heartbeat may be missing */
    int live_error;        /* the errno for which the rank could not write its live file, or 0 */
    struct journal_file file, live_file; /* open from journal_open_files() on */
};

/* Whether a file name is that of a rank's journal or live file, by the suffix given. */
bool journal_parse_name(const char *name, const char *suffix, uint32_t *rank);

/* Reads the header alone. A journal of a newer version is an error; a missing one is not. */
trace_status journal_identify(const char *folder, uint32_t rank, struct journal *journal);

/*
 * Reads the header, and checks and lists the blocks. Leaves a valid journal open. One with a
 * damaged header is valid if it has blocks.
 */
trace_status journal_scan(const char *folder, uint32_t rank, struct journal *journal);

trace_status journal_open_files(struct journal *journal);
void journal_close_files(struct journal *journal);
void journal_free(struct journal *journal);
void journal_stream_free(struct journal_stream *stream);

/* Returns NULL if there is no such stream. */
const struct journal_stream *journal_find_stream(const struct journal *journal, uint32_t kind,
                                                 uint32_t thread);

/* Whether these bytes start with a whole block whose checksum is right. */
bool journal_block_is_intact(const uint8_t *bytes, size_t size);

/* Reads a block's header and records into a buffer of JOURNAL_MAX_BLOCK_SIZE bytes. */
trace_status journal_read_block(const struct journal *journal, const struct journal_stream *stream,
                                const struct journal_extent *extent, uint8_t *buffer);

/* The same, where a running writer may have moved or overwritten it, which is no error. */
trace_status journal_read_if_there(const struct journal *journal,
                                   const struct journal_stream *stream,
                                   const struct journal_extent *extent, uint8_t *buffer,
                                   bool *is_there);

/* Puts a stream's totals, or the edge state of one of its stretches, in place of what `read` has.
 */
trace_status journal_read_bytes(const struct journal *journal, const struct journal_stream *stream,
                                struct journal_bytes bytes, byte_array *read);

#endif
