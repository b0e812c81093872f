/* The rows of parallel regions, waits and serial sections: of one rank, or summed over all. */
#ifndef MPITRACE_ANALYSIS_THREADS_ROWS_H
#define MPITRACE_ANALYSIS_THREADS_ROWS_H

#include "trace/analysis/study.h"
#include "trace/base/keyed_array.h"

/* A row's key is the same on every member, and for all the paths through one line. */
uint64_t parallel_row_key(const struct model *model, const struct parallel_row *row);
uint64_t thread_wait_row_key(const struct model *model, const struct thread_wait_row *row);
uint64_t serial_row_key(const struct model *model, const struct serial_row *row);

struct construct_rows {
    KEYED_ARRAY(struct parallel_row) regions;
    KEYED_ARRAY(struct thread_wait_row) waits;
    KEYED_ARRAY(struct serial_row) serial;
    struct map known; /* rows by their regions and contexts, which is quicker than by their keys */
    struct map busiest; /* by a region's row and an index: by how much that thread did the most */
};

/* These find the row that is like `blank`, or add that. */
trace_status construct_rows_region(struct construct_rows *rows, const struct model *model,
                                   struct parallel_row blank, uint32_t *row);
trace_status construct_rows_wait(struct construct_rows *rows, const struct model *model,
                                 struct thread_wait_row blank, uint32_t *row);
trace_status construct_rows_serial(struct construct_rows *rows, const struct model *model,
                                   struct serial_row blank, uint32_t *row);

/* Notes that a thread of a region's team worked longest, by so much more than the shortest. */
trace_status construct_rows_note_busiest(struct construct_rows *rows, uint32_t row, uint32_t index,
                                         uint64_t ticks);

/* Sets each region's `busiest_index` from those notes. */
void construct_rows_find_busiest(struct construct_rows *rows);

void construct_rows_free(struct construct_rows *rows);

/* Sorts the tables by rank, and fills those over all ranks. */
trace_status construct_rows_sum(const struct model *model, struct thread_results *results);

#endif
