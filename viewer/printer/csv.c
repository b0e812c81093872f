/* One table as comma-separated values, under a line of its keys. */
#include <inttypes.h>
#include <string.h>

#include "viewer/cli/escape.h"
#include "viewer/printer/printer.h"

/* printf() would take most of the time of a list of messages. */
static void put_integer(uint64_t integer, int least_digits, FILE *stream)
{
    char digits[20], *first = digits + sizeof digits;
    for (; integer || least_digits > 0; integer /= 10, least_digits--)
        *--first = '0' + integer % 10;
    fwrite_unlocked(first, 1, digits + sizeof digits - first, stream);
}

/* To the nanosecond. */
static void put_real(double real, FILE *stream)
{
    if (!(real >= 0 && real < 1e9)) {
        fprintf(stream, "%.9f", real);
        return;
    }
    uint64_t billionths = llround(real * 1e9);
    put_integer(billionths / 1000000000, 1, stream);
    putc_unlocked('.', stream);
    put_integer(billionths % 1000000000, 9, stream);
}

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe stands before it. */
static void put_text(struct printer *printer, const char *raw)
{
    byte_array *escaped = printer->state;
    printer_check(printer, escape_text(raw, ESCAPE_CONTROLS, escaped));
    if (printer->status != TRACE_OK)
        return;
    const char *text = (const char *)escaped->items, *start = text + strspn(text, " ");
    bool quoted = strpbrk(text, ",;\"") != NULL;
    if (quoted)
        putc_unlocked('"', printer->stream);
    if (*start && strchr("=+-@", *start))
        putc_unlocked('\'', printer->stream);
    for (; *text; text++) {
        if (*text == '"')
            putc_unlocked('"', printer->stream);
        putc_unlocked(*text, printer->stream);
    }
    if (quoted)
        putc_unlocked('"', printer->stream);
}

static void put_value(struct printer *printer, enum column_type type, const struct value *value)
{
    switch (type) {
    case COLUMN_TEXT:
        put_text(printer, value->text);
        break;
    case COLUMN_ID:
    case COLUMN_COUNT:
    case COLUMN_BYTES:
        put_integer(value->integer, 1, printer->stream);
        break;
    case COLUMN_FLAG:
        fputs(value->integer ? "true" : "false", printer->stream);
        break;
    case COLUMN_RANKS:
        for (size_t i = 0; i < value->ranks.count; i++)
            fprintf(printer->stream, "%s%" PRIu32, i ? " " : "", value->ranks.items[i]);
        break;
    default:
        put_real(value->real, printer->stream);
    }
}

/* Without values, the line of keys. */
static void csv_row(struct printer *printer, const struct table *table, const struct value *values)
{
    if (table->holds_table)
        return;
    for (size_t i = 0, printed = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (!column->key)
            continue;
        if (printed++)
            putc_unlocked(',', printer->stream);
        if (!values)
            fputs(column->key, printer->stream);
        else if (values[i].known)
            put_value(printer, column->type, &values[i]);
    }
    putc_unlocked('\n', printer->stream);
}

static void csv_begin(struct printer *printer, const struct table *table)
{
    csv_row(printer, table, NULL);
}

static void csv_open(struct printer *printer)
{
    printer->state = calloc(1, sizeof(byte_array));
    if (!printer->state)
        printer_check(printer, trace_no_memory());
}

static void csv_close(struct printer *printer)
{
    byte_array *escaped = printer->state;
    if (escaped)
        array_free(escaped);
    free(escaped);
}

const struct format format_csv = {
    .name = "csv", .open = csv_open, .begin = csv_begin, .row = csv_row, .close = csv_close};
