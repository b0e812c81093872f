/*
 * Writes a table of numbers column by column, which compresses well and which the page reads
 * straight into typed arrays. A tile is a run of such columns, each laid out as
 *
 *     length of the name, "table.field", coding, count, values
 *
 * with every number in LEB128. A CODING_DELTA column holds zigzag differences, and a CODING_REAL
 * column little-endian doubles. The page and its data always come from the same build.
 */
#ifndef MPITRACE_VIEW_TILE_TABLE_H
#define MPITRACE_VIEW_TILE_TABLE_H

#include <stdbool.h>

#include "trace/base/array.h"

/* The width that the page gives a column. CODING_DELTA may be added to the first three. */
enum { CODING_16, CODING_32, CODING_64, CODING_REAL, CODING_DELTA };
enum { TABLE_MAX_FIELDS = 16 };

struct table_field {
    const char *name;
    unsigned coding;
};

/* Start one with TILE_TABLE(). The first failure is kept, and table_close() returns it. */
struct tile_table {
    const char *name;
    struct table_field fields[TABLE_MAX_FIELDS + 1];
    size_t rows;
    bool failed;
    uint64_t previous[TABLE_MAX_FIELDS];
    byte_array columns[TABLE_MAX_FIELDS];
};

#define TILE_TABLE(table_name, ...)                                                                \
    ((struct tile_table){.name = (table_name), .fields = {__VA_ARGS__}})

/* One value for each field. */
#define table_row(table, ...) table_values(table, (const uint64_t[TABLE_MAX_FIELDS]){__VA_ARGS__})
void table_values(struct tile_table *table, const uint64_t *values);

/* A value for a CODING_REAL field. */
uint64_t table_real(double value);

/* Appends the table to a tile if `status` is TRACE_OK, and frees it. Returns the first failure. */
trace_status table_close(struct tile_table *table, trace_status status, byte_array *tile);

#endif
