/*
 * Sorts the bytes of a piece of a journal into columns that compress well apart: the regular
 * sequence of records, each field of each kind of record, and the times, which are mostly noise.
 * Bytes are only moved, never recoded, so any input comes back exactly.
 */
#ifndef MPITRACE_FOLDER_COLUMNS_H
#define MPITRACE_FOLDER_COLUMNS_H

#include "trace/base/varint.h"

enum { COLUMNS = 256 };

/* A zeroed one is empty. */
struct columns {
    byte_array bytes[COLUMNS];
};

/*
 * Adds the piece to the columns. Unless it is the `last`, a block that may go on beyond it is left
 * for the next. Sets `taken` to the bytes that it used.
 */
trace_status columns_split(struct columns *columns, struct span piece, bool last, size_t *taken);

/* Appends the piece, of which `size` bytes are expected, to `piece`. */
trace_status columns_join(const struct columns *columns, size_t size, byte_array *piece);

void columns_free(struct columns *columns);

#endif
