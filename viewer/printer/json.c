/* One JSON object with a member for each table. Jansson encodes one row at a time. */
#include <jansson.h>

#include "viewer/cli/escape.h"
#include "viewer/printer/printer.h"

enum { SCHEMA = 1 };

/* Fifteen digits keep the nanoseconds of an eleven-day run, and print 0.1 as 0.1. */
#define ENCODING (JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15))

json_t *printer_json_ranks(const uint32_t *ranks, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(array, json_integer(ranks[i])) != 0) {
            json_decref(array);
            return NULL;
        }
    return array;
}

static json_t *encode_value(enum column_type type, const struct value *value)
{
    if (!value->known)
        return json_null();
    switch (type) {
    case COLUMN_TEXT:
    case COLUMN_PATH:
    case COLUMN_PROSE:
        return escape_json(value->text, ESCAPE_INVALID);
    case COLUMN_ID:
    case COLUMN_COUNT:
    case COLUMN_BYTES:
        return value->integer <= INT64_MAX ? json_integer(value->integer)
                                           : json_real(value->integer);
    case COLUMN_FLAG:
        return json_boolean(value->integer);
    case COLUMN_RANKS:
        return printer_json_ranks(value->ranks.items, value->ranks.count);
    default:
        return json_real(value->real);
    }
}

static json_t *encode_row(const struct table *table, const struct value *values)
{
    if (table->shape == TABLE_LIST)
        return encode_value(table->columns[0].type, &values[0]);
    json_t *object = json_object();
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (column->key && json_object_set_new_nocheck(
                               object, column->key, encode_value(column->type, &values[i])) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

/* Returns the row with the list of its estimates, or NULL without memory. */
static json_t *mark_estimates(json_t *row, const struct table *table, const struct value *values)
{
    json_t *keys = json_array();
    bool failed = json_object_set_new_nocheck(row, ESTIMATED_KEY, keys) != 0;
    for (size_t i = 0; i < table->column_count && !failed; i++)
        if (values[i].estimated && table->columns[i].key)
            failed = json_array_append_new(keys, json_string(table->columns[i].key)) != 0;
    if (!failed)
        return row;
    json_decref(row);
    return NULL;
}

static void json_open(struct printer *printer)
{
    fprintf(printer->stream, "{\n  \"schema\": %d", SCHEMA);
}

static void json_begin(struct printer *printer, const struct table *table)
{
    fprintf(printer->stream, ",%s\"%s\": %c", printer->depth == 1 ? "\n  " : " ", table->key,
            table->shape == TABLE_RECORD ? '{' : '[');
}

static void json_row(struct printer *printer, const struct table *table, const struct value *values)
{
    json_t *row = encode_row(table, values);
    if (printer_marks_estimates(printer))
        row = mark_estimates(row, table, values);
    char *text = json_dumps(row, ENCODING | (table->shape == TABLE_RECORD ? JSON_EMBED : 0));
    if (!text)
        printer_check(printer, trace_no_memory());
    else if (table->shape == TABLE_ROWS)
        fprintf(printer->stream, "%s\n    %s", printer->rows ? "," : "", text);
    else
        fprintf(printer->stream, "%s%s", printer->rows ? ", " : "", text);
    free(text);
    json_decref(row);
}

static void json_end(struct printer *printer, const struct table *table)
{
    if (table->shape == TABLE_ROWS && printer->rows)
        fputs("\n  ", printer->stream);
    putc(table->shape == TABLE_RECORD ? '}' : ']', printer->stream);
}

/* After a failure the object stays open, so that no reader takes it for whole. */
static void json_close(struct printer *printer)
{
    if (printer->status == TRACE_OK)
        fputs("\n}\n", printer->stream);
}

const struct format format_json = {.name = "json",
                                   .open = json_open,
                                   .begin = json_begin,
                                   .row = json_row,
                                   .end = json_end,
                                   .close = json_close};
