/* One table as comma-separated values, under a line of its keys. */
#include <string.h>

#include "viewer/cli/text.h"
#include "viewer/printer/printer.h"

/* To the nanosecond. printf() would take most of the time of a list of messages. */
static void put_real(double real, FILE *stream)
{
    if (real >= 0 && real < 1e9)
        text_decimal(stream, "", llround(real * 1e9), 1000000000);
    else
        fprintf(stream, "%.9f", real);
}

/* A spreadsheet runs a cell that starts like a formula, unless an apostrophe stands before it. */
static void put_text(struct printer *printer, const char *raw)
{
    const char *text = printer_escape(printer, raw), *start = text + strspn(text, " ");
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
    case COLUMN_PATH:
    case COLUMN_PROSE:
        put_text(printer, value->text);
        break;
    case COLUMN_ID:
    case COLUMN_COUNT:
    case COLUMN_BYTES:
        text_number(printer->stream, "", value->integer);
        break;
    case COLUMN_FLAG:
        fputs(value->integer ? "true" : "false", printer->stream);
        break;
    case COLUMN_RANKS:
        for (size_t i = 0; i < value->ranks.count; i++)
            text_number(printer->stream, i ? " " : "", value->ranks.items[i]);
        break;
    default:
        put_real(value->real, printer->stream);
    }
}

static void put_estimates(struct printer *printer, const struct table *table,
                          const struct value *values)
{
    fputs(values ? "," : "," ESTIMATED_KEY, printer->stream);
    for (size_t i = 0, printed = 0; values && i < table->column_count; i++)
        if (values[i].estimated && table->columns[i].key)
            fprintf(printer->stream, "%s%s", printed++ ? " " : "", table->columns[i].key);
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
    if (printer_marks_estimates(printer))
        put_estimates(printer, table, values);
    putc_unlocked('\n', printer->stream);
}

static void csv_begin(struct printer *printer, const struct table *table)
{
    csv_row(printer, table, NULL);
}

const struct format format_csv = {.name = "csv", .begin = csv_begin, .row = csv_row};
