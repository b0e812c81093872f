/*
 * What a rank's journal holds, stream by stream, and the changes that replace some of it. A change
 * writes only to free space until its manifest (trace/journal/manifest.h) is in the file, so the
 * process may die at any instruction. One change is under way at a time.
 */
#ifndef MPITRACE_BUDGET_CATALOG_H
#define MPITRACE_BUDGET_CATALOG_H

#include <stdatomic.h>

#include "pmpi/budget/budget.h"
#include "trace/base/varint.h"
#include "trace/journal/manifest.h"

/* A block in the file. */
struct stored {
    _Atomic uint64_t offset;
    union {
        struct {
            uint64_t begin,
                end; /* the last time before it, and one that no record of it is after */
        };
        struct {
            uint32_t lowest, highest;
        } handles[2]; /* if `lists_handles`: the communicators and the windows that it defines */
    };
    union {
        struct stored *next;
        uint32_t thread; /* until it is in a ledger */
    };
    uint32_t number;
    uint32_t size : 17;       /* without its header */
    uint32_t entry : 3;       /* a journal_entry; REST stands for a manifest */
    uint32_t stream_kind : 3; /* until it is in a ledger, and then zero */
    uint32_t follows_loss : 1;
    uint32_t ends_at_cut : 1;   /* see records.h */
    uint32_t continues : 1;     /* it is a further part of a stretch or of the totals */
    uint32_t is_searched : 1;   /* by needed.c */
    uint32_t lists_handles : 1; /* by lookup.c */
    uint32_t is_padded : 1, is_new : 1;
};

/* How far sweep.c has come in a stream. */
struct sweep_position {
    struct stored *last;  /* NULL at the stream's start */
    uint64_t bytes;       /* of records up to there */
    uint64_t reached;     /* no point of the grid up to this tick begins another window */
    uint64_t window_left; /* bytes */
    uint32_t edition;     /* the grid's, when the sweep began */
    bool is_valid, has_started, is_keeping, is_at_cut;
};

/* One stream's blocks. */
struct ledger {
    uint32_t kind, thread;
    struct stored *first, *last, *totals, *manifest;
    uint32_t next_sequence, next_piece, next_manifest;
    uint64_t bytes;    /* of the records that it has now */
    uint64_t appended; /* and ever had */
    uint32_t edition;  /* the grid's, at its last block */
    uint64_t thinned;  /* `bytes` after thin.c last went through it */
    struct sweep_position sweep;
    struct totals_state *state; /* at that position */
    struct ledger *next;
};

static inline bool stored_has_records(const struct stored *stored)
{
    return stored->entry == JOURNAL_ENTRY_BLOCKS || stored->entry == JOURNAL_ENTRY_PIECES;
}

static inline bool ledger_is_of_thread(const struct ledger *ledger)
{
    return ledger->kind == JOURNAL_STREAM_CALLS || ledger->kind == JOURNAL_STREAM_SAMPLES;
}

/* A block that has been read, with zeros after its records. */
struct loaded_block {
    struct journal_block head;
    uint8_t records[JOURNAL_SLOT_SIZE + 64];
};

struct catalog {
    const struct budget_host *host;
    struct ledger *ledgers;
    /* The first failure that is no lack of space. After it, nothing is written. */
    int error;
};

extern __attribute__((visibility("hidden"))) struct catalog catalog;

/* See budget_note(). */
bool catalog_note(const struct budget_block *block, uint64_t offset);

/* Puts the blocks that were noted into their ledgers. */
void catalog_adopt(void);

/* Takes back what a thread left half done. Returns whether there was any. */
bool catalog_recover(void);

/* Returns NULL if that stream has no block. */
struct ledger *catalog_find(uint32_t kind, uint32_t thread);

/* The same, but makes an empty ledger then. Returns NULL without memory. */
struct ledger *catalog_add(uint32_t kind, uint32_t thread);

/* The space that a block with so many bytes of records needs, in one range. */
uint64_t catalog_footprint(uint32_t size);

/* The most bytes of records for which one range has room. */
uint32_t catalog_largest_block(void);

/* These and the functions of a change return false for lack of space, or with `catalog.error`. */
bool catalog_append(const struct budget_block *block);
bool catalog_write_manifest(struct ledger *ledger);
bool catalog_load(const struct ledger *ledger, const struct stored *stored,
                  struct loaded_block *block);

/* Reads the parts from `first` on, which may be NULL, into `capacity` bytes. */
bool catalog_load_bytes(const struct ledger *ledger, const struct stored *first, uint8_t *buffer,
                        size_t capacity, struct span *bytes);

/* Starts after a block, or for NULL at the stream's start. */
void change_begin(struct ledger *ledger, struct stored *before);

/* The first block that the change has not passed, or NULL. */
struct stored *change_next(void);

/* Each passes that block, with its further parts. */
bool change_keep(void);
bool change_drop(void);

/* Drops the stretch that was kept or added last. */
bool change_drop_last_stretch(void);

/* The first part of that stretch, or NULL if something else came last. */
struct stored *change_last_stretch(void);

/* Has the next block that is added say that records were lost before it. */
void change_note_loss(void);

bool change_add_piece(struct journal_block *piece, const void *records, uint64_t end,
                      bool ends_at_cut);
bool change_add_stretch(struct span bytes, uint64_t begin, uint64_t end);
bool change_set_totals(struct span bytes);

/*
 * The last block before the stretches that came last, if any did, and how many bytes of records the
 * change has kept or added. It is valid after change_commit() too.
 */
struct stored *change_position(uint64_t *bytes);

/* After a failure, the change is still to be aborted. */
bool change_commit(void);
void change_abort(void);

#endif
