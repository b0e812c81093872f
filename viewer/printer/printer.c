#include "viewer/printer/printer.h"

#include <assert.h>
#include <stdarg.h>

#include "viewer/cli/escape.h"

void printer_check(struct printer *printer, trace_status status)
{
    if (printer->status == TRACE_OK)
        printer->status = status;
}

void printer_open(struct printer *printer)
{
    if (printer->format->open)
        printer->format->open(printer);
}

trace_status printer_close(struct printer *printer)
{
    if (printer->format->close)
        printer->format->close(printer);
    array_free(&printer->escaped);
    return printer->status;
}

const char *printer_escape(struct printer *printer, const char *text)
{
    printer_check(printer, escape_text(text, ESCAPE_CONTROLS, &printer->escaped));
    return printer->status == TRACE_OK ? (const char *)printer->escaped.items : "";
}

bool printer_shows(const struct printer *printer, const struct table *table)
{
    return printer->status == TRACE_OK && (printer->format->for_people ? table->title : table->key);
}

bool printer_marks_estimates(const struct printer *printer)
{
    const struct table *table = printer->tables[printer->depth - 1];
    bool marks = false;
    for (size_t i = 0; printer->judge && i < table->column_count; i++)
        marks |= table->columns[i].key && printer->bases[printer->depth - 1][i] != COLUMN_EXACT;
    return marks;
}

void printer_begin(struct printer *printer, const struct table *table)
{
    assert(printer->depth < COUNT_OF(printer->tables) && table->column_count <= TABLE_MAX_COLUMNS);
    for (size_t i = 0; printer->judge && i < table->column_count; i++)
        printer->bases[printer->depth][i] =
            printer->judge(printer->judge_context, table, &table->columns[i]);
    printer->tables[printer->depth++] = table;
    printer->rows = 0;
    if (printer_shows(printer, table) && printer->format->begin)
        printer->format->begin(printer, table);
}

void printer_values(struct printer *printer, const struct value *values, size_t count)
{
    const struct table *table = printer->tables[printer->depth - 1];
    assert(count == table->column_count);
    struct value judged[TABLE_MAX_COLUMNS];
    for (size_t i = 0; printer->judge && i < count; i++) {
        enum column_basis basis = printer->bases[printer->depth - 1][i];
        judged[i] =
            value_if(basis != COLUMN_UNKNOWN && values[i].known,
                     value_estimated(values[i].estimated || basis == COLUMN_ESTIMATED, values[i]));
    }
    if (printer_shows(printer, table))
        printer->format->row(printer, table, printer->judge ? judged : values);
    printer->rows++;
}

void printer_end(struct printer *printer)
{
    const struct table *table = printer->tables[printer->depth - 1];
    if (printer_shows(printer, table) && printer->format->end)
        printer->format->end(printer, table);
    printer->depth--;
}

void printer_prose(struct printer *printer, enum prose_style style, const char *label,
                   const char *format, ...)
{
    if (printer->status != TRACE_OK || !printer->format->prose)
        return;
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        printer_check(printer, trace_no_memory());
        return;
    }
    printer->format->prose(printer, style, label, text);
    free(text);
}

void printer_heat_map(struct printer *printer, const struct heat_map *map)
{
    if (printer->status == TRACE_OK && printer->format->heat_map)
        printer->format->heat_map(printer, map);
}
