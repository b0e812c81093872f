#include "viewer/view/tile_table.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/varint.h"

enum { LONGEST_NAME = 64 };

void table_values(struct tile_table *table, const uint64_t *values)
{
    for (size_t i = 0; table->fields[i].name; i++) {
        byte_array *column = &table->columns[i];
        if (array_reserve(column, column->count + VARINT_MAX_SIZE) != TRACE_OK) {
            table->failed = true;
            return;
        }
        uint64_t value = values[i];
        if (table->fields[i].coding == CODING_REAL) {
            memcpy(column->items + column->count, &value, sizeof value);
            column->count += sizeof value;
            continue;
        }
        if (table->fields[i].coding >= CODING_DELTA) {
            uint64_t step = value - table->previous[i];
            table->previous[i] = value;
            value = zigzag_encode(step);
        }
        column->count = varint_put(column->items + column->count, value) - column->items;
    }
    table->rows++;
}

uint64_t table_real(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return htole64(bits);
}

static trace_status append_column(const struct tile_table *table, size_t i, byte_array *tile)
{
    uint8_t head[1 + LONGEST_NAME + 2 * VARINT_MAX_SIZE];
    head[0] = snprintf((char *)head + 1, LONGEST_NAME, "%s.%s", table->name, table->fields[i].name);
    uint8_t *end = varint_put(varint_put(head + 1 + head[0], table->fields[i].coding), table->rows);
    TRACE_TRY(bytes_append(tile, head, end - head));
    return bytes_append(tile, table->columns[i].items, table->columns[i].count);
}

trace_status table_close(struct tile_table *table, trace_status status, byte_array *tile)
{
    if (status == TRACE_OK && table->failed)
        status = trace_no_memory();
    for (size_t i = 0; table->fields[i].name; i++) {
        if (status == TRACE_OK)
            status = append_column(table, i, tile);
        array_free(&table->columns[i]);
    }
    return status;
}
