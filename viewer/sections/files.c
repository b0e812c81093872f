/* I/O time, bytes and bandwidth for each file. */
#include "viewer/sections/section.h"

static const struct table table = {
    "files", "I/O by file", .brief_rows = 3,
    TABLE_COLUMNS({"name", "", COLUMN_TEXT}, {"ranks", "ranks", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {NULL, "operations", COLUMN_COUNT},
                  {"reads", NULL, COLUMN_COUNT}, {"bytes_read", "read", COLUMN_BYTES},
                  {"read_seconds", NULL, COLUMN_SECONDS}, {"writes", NULL, COLUMN_COUNT},
                  {"bytes_written", "written", COLUMN_BYTES},
                  {"write_seconds", NULL, COLUMN_SECONDS},
                  {"bytes_per_second", "bandwidth", COLUMN_RATE})};

static uint64_t weigh(const void *item)
{
    const struct file_row *row = item;
    return row->read_ticks + row->write_ticks + row->other_ticks;
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct file_row *row = item;
    printer_row(printer,
                value_text(row->file == NONE ? NULL : report->model.defs.files.items[row->file]),
                value_integer(row->ranks), value_ticks(report, weigh(row)),
                value_integer(row->reads + row->writes), value_integer(row->reads),
                value_integer(row->read_bytes), value_ticks(report, row->read_ticks),
                value_integer(row->writes), value_integer(row->written_bytes),
                value_ticks(report, row->write_ticks), value_real(row->bandwidth));
}

static void print(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &table, &report->results.files, weigh, print_row);
}

const struct section section_files = {"files", "I/O time, bytes and bandwidth for each file",
                                      .brief = true, .print = print};
