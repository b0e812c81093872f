#include "viewer/view/sheet.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/varint.h"

enum { LONGEST_NAME = 64 };

void sheet_values(struct sheet *sheet, const uint64_t *values)
{
    for (size_t i = 0; sheet->fields[i].name; i++) {
        byte_array *column = &sheet->columns[i];
        if (array_reserve(column, column->count + VARINT_MAX_SIZE) != TRACE_OK) {
            sheet->failed = true;
            return;
        }
        uint64_t value = values[i];
        if (sheet->fields[i].coding == SHEET_REAL) {
            memcpy(column->items + column->count, &value, sizeof value);
            column->count += sizeof value;
            continue;
        }
        if (sheet->fields[i].coding >= SHEET_DELTA) {
            uint64_t step = value - sheet->previous[i];
            sheet->previous[i] = value;
            value = step << 1 ^ -(step >> 63);
        }
        column->count = varint_put(column->items + column->count, value) - column->items;
    }
    sheet->rows++;
}

uint64_t sheet_real(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return htole64(bits);
}

static trace_status append_column(const struct sheet *sheet, size_t i, byte_array *tile)
{
    uint8_t head[1 + LONGEST_NAME + 2 * VARINT_MAX_SIZE];
    head[0] = snprintf((char *)head + 1, LONGEST_NAME, "%s.%s", sheet->name, sheet->fields[i].name);
    uint8_t *end = varint_put(varint_put(head + 1 + head[0], sheet->fields[i].coding), sheet->rows);
    TRACE_TRY(bytes_append(tile, head, end - head));
    return bytes_append(tile, sheet->columns[i].items, sheet->columns[i].count);
}

trace_status sheet_close(struct sheet *sheet, trace_status status, byte_array *tile)
{
    if (status == TRACE_OK && sheet->failed)
        status = trace_no_memory();
    for (size_t i = 0; sheet->fields[i].name; i++) {
        if (status == TRACE_OK)
            status = append_column(sheet, i, tile);
        array_free(&sheet->columns[i]);
    }
    return status;
}
