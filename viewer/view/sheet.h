/*
 * Writes a table of numbers column by column, which compresses well and which the page reads
 * straight into typed arrays. A tile is a run of such columns, each laid out as
 *
 *     length of the name, "table.field", coding, count, values
 *
 * with every number in LEB128. A SHEET_DELTA column holds zigzag differences, and a SHEET_REAL
 * column little-endian doubles. The page and its data always come from the same build.
 */
#ifndef MPITRACE_VIEW_SHEET_H
#define MPITRACE_VIEW_SHEET_H

#include <stdbool.h>

#include "trace/base/array.h"

/* The width that the page gives a column. SHEET_DELTA may be added to the first three. */
enum { SHEET_16, SHEET_32, SHEET_64, SHEET_REAL, SHEET_DELTA };
enum { SHEET_MAX_FIELDS = 12 };

struct field {
    const char *name;
    unsigned coding;
};

/* Start one with SHEET(). The first failure is kept, and sheet_close() returns it. */
struct sheet {
    const char *name;
    struct field fields[SHEET_MAX_FIELDS + 1];
    size_t rows;
    bool failed;
    uint64_t previous[SHEET_MAX_FIELDS];
    byte_array columns[SHEET_MAX_FIELDS];
};

#define SHEET(table, ...) ((struct sheet){.name = (table), .fields = {__VA_ARGS__}})

/* One value for each field. */
#define sheet_row(sheet, ...) sheet_values(sheet, (const uint64_t[SHEET_MAX_FIELDS]){__VA_ARGS__})
void sheet_values(struct sheet *sheet, const uint64_t *values);

/* A value for a SHEET_REAL field. */
uint64_t sheet_real(double value);

/* Appends the sheet to a tile if `status` is TRACE_OK, and frees it. Returns the first failure. */
trace_status sheet_close(struct sheet *sheet, trace_status status, byte_array *tile);

#endif
