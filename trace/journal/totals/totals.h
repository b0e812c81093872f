/*
 * What is left of a stream's records once their detail is given up: rows of sums (rows.h), and the
 * MPI time in bins of equal length. fold.h adds records to totals, and totals add to each other in
 * any order. They live in the memory that their owner gives them. When that is full, the rows that
 * matter least get coarser keys, so no count, tick or byte is ever lost.
 *
 * Nothing in this folder allocates, locks, fails for want of room or needs more than a few KB of
 * stack, and it uses only <string.h>. So the tracer can call it in a section.
 */
#ifndef MPITRACE_JOURNAL_TOTALS_TOTALS_H
#define MPITRACE_JOURNAL_TOTALS_TOTALS_H

#include <stddef.h>

#include "trace/base/varint.h"
#include "trace/journal/totals/rows.h"

enum {
    TOTALS_BINS = 512,
    TOTALS_LEAST_MEMORY = 32768,
    TOTALS_LEAST_PIECE = 4096, /* room for any one record that an encoder writes */
};

struct totals_bin {
    uint64_t mpi, unrecorded;
};

struct totals {
    /* Bin n covers the ticks from (first + n) << shift. The first and the last are not empty. */
    struct {
        uint64_t first;
        uint32_t count, shift;
        struct totals_bin items[TOTALS_BINS];
    } bins;
    uint32_t coarsened; /* a bit for each kind of which some row has lost a part of its key */
    /* The rest is private. */
    uint32_t rows, rows_with_comms, used, capacity, mask;
    uint32_t *index;
    uint64_t *words;
};

/* Makes empty totals at the start of `memory`. A row takes about 100 bytes of it. */
struct totals *totals_create(void *memory, size_t size);

void totals_clear(struct totals *totals);

static inline bool totals_are_empty(const struct totals *totals)
{
    return !totals->rows && !totals->bins.count;
}

/* Returns the first row after NULL, and NULL after the last. */
const struct totals_row *totals_next(const struct totals *totals, const struct totals_row *row);

/* `keys` is the length of `key`. */
void totals_add_row(struct totals *totals, enum totals_kind kind, const uint64_t *key, size_t keys,
                    const uint64_t *values);

/* Adds to the bin that holds `time`. The bins must be at least 1 << `shift` ticks long for it. */
void totals_add_bin(struct totals *totals, uint64_t time, unsigned shift, struct totals_bin bin);

/* Counts the time from `begin` to `end` as MPI, or else as unrecorded. */
void totals_add_time(struct totals *totals, uint64_t begin, uint64_t end, bool is_mpi);

void totals_add(struct totals *totals, const struct totals *more);

/* No less than totals_encode() writes in all. */
size_t totals_encoded_size(const struct totals *totals);

/* Coarsens rows and bins until totals_encoded_size() is at most `size`, or about 1 KB. */
void totals_shrink(struct totals *totals, size_t size);

/*
 * Writes as much as fits into `size` bytes, as literals of the kinds ROWS and BINS, and returns how
 * many bytes that took: 0 once all is written. `*progress` starts as 0. Each piece decodes alone.
 */
size_t totals_encode(const struct totals *totals, uint64_t *progress, uint8_t *out, size_t size);

/*
 * Adds what the records of those kinds hold, among literals as the encoders of this folder write
 * them. Returns false if they are malformed.
 */
bool totals_decode(struct totals *totals, struct span literals);

/* For a reader that needs no table. Its functions are like totals_add_row() and totals_add_bin().
 */
struct totals_reader {
    void *context;
    void (*row)(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                const uint64_t *values);
    void (*bin)(void *context, uint64_t time, unsigned shift, struct totals_bin bin); /* or NULL */
    uint32_t coarsened;                                                               /* is set */
};

bool totals_read(struct totals_reader *reader, struct span literals);

/*
 * Visits each definition that a row names, with the kind of its record: a FUNCTION, PATH, REGION,
 * COMM, WINDOW, FILE, METRIC (its set) or SCRIPT_FUNCTION. One may come several times.
 */
typedef void totals_name_visitor(void *context, enum journal_kind definition, uint64_t number);
void totals_visit_names(const struct totals *totals, totals_name_visitor *visit, void *context);

#endif
