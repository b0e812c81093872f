/* The hash table that holds the rows of totals. Only for the files of this folder. */
#ifndef MPITRACE_JOURNAL_TOTALS_TABLE_H
#define MPITRACE_JOURNAL_TOTALS_TABLE_H

#include "trace/journal/totals/totals.h"

static inline size_t table_row_words(unsigned kind, size_t keys)
{
    return 1 + keys + totals_shapes[kind].values;
}

static inline struct totals_row *table_row_at(const struct totals *totals, size_t word)
{
    return (struct totals_row *)&totals->words[word];
}

/* So that the index always has empty cells. */
static inline size_t table_most_rows(const struct totals *totals)
{
    return totals->mask - totals->mask / 4;
}

/* Forgets the rows, but leaves their words as they are. */
void table_clear(struct totals *totals);

/* Returns false if the row is new, and there is no room for it. */
bool table_add(struct totals *totals, unsigned kind, const uint64_t *key, size_t keys,
               const uint64_t *values);

/* Coarsens rows until a quarter of the table is free. */
void table_make_room(struct totals *totals);

/* Takes the communicators out of the lighter half of the collectives' rows that have one. */
void table_drop_comms(struct totals *totals);

/* Makes the bins twice as long. */
void table_double_bins(struct totals *totals);

/* The part of totals_encoded_size() that the bins take. */
size_t table_encoded_bins_size(const struct totals *totals);

#endif
