/*
 * Goes through the records of a block that has been read back, and copies some of them into pieces.
 *
 * A stream can be parted only at a cut: before a record that has a time and is no leave, together
 * with the untimed records that belong to it, and outside calls. So a call is wholly kept or wholly
 * given up. So is an operation on a file, and a fork with the start of its own part. What lies
 * between two cuts is a unit, and the time before its first record is its own.
 */
#ifndef MPITRACE_BUDGET_RECORDS_H
#define MPITRACE_BUDGET_RECORDS_H

#include "pmpi/budget/catalog.h"

enum { RECORD_LEAVE = 0, RECORDS_MOST_LITERALS = JOURNAL_SLOT_SIZE / 3 + 1 };

struct block_literal {
    uint16_t offset, size; /* from its kind to its end */
    uint16_t copy; /* its number in the piece, counted from 1, if that is of this generation */
    uint8_t kind;
    bool posts, opens_frame;
    uint32_t generation;
    uint64_t step; /* of a NEXT record */
};

struct block_reader {
    struct loaded_block block;
    struct block_literal literals[RECORDS_MOST_LITERALS];
};

/* Between two records. */
struct block_position {
    uint32_t offset, literals, depth;
    uint64_t time, requests, completed[2];
};

struct block_record {
    uint8_t kind;
    struct block_literal *literal; /* NULL for a leave */
};

struct block_position records_start(const struct block_reader *reader);

/* Returns false at the block's end, and at a malformed record, before which the position stays. */
bool records_next(struct block_reader *reader, struct block_position *position,
                  struct block_record *record);

/* Returns its data. */
struct span records_fields(const struct block_reader *reader, struct block_record record,
                           uint64_t fields[JOURNAL_MAX_FIELDS]);

/* Moves to the next cut, or else to where the records end. Returns whether it is a cut. */
bool records_find_cut(struct block_reader *reader, struct block_position *position);

/* From a cut, moves to the last one that is earlier than `time` and not past `offset`. */
void records_skip_units(struct block_reader *reader, struct block_position *position, uint64_t time,
                        uint32_t offset);

/* Empties the piece that is being made. It belongs to the change that is under way. */
void piece_begin(void);

/* For when the reader has another block, whose literals have other numbers. */
void piece_forget_literals(void);

/*
 * Adds the records between two positions, and their bytes to `*size`. A piece that has no room for
 * more is added to the change, and the next is begun.
 */
bool piece_copy(struct block_reader *reader, struct block_position from, uint32_t to,
                uint64_t *size);

/* Adds a block's records before a cut to the change, which needs no new encoding. */
bool piece_add_start(struct block_reader *reader, const struct block_position *cut);

/* Adds it to the change unless it is empty. It ends at `end`, or at its last record if later. */
bool piece_end(uint64_t end, bool ends_at_cut);

#endif
