/* The MPI functions by time. */
#include "viewer/sections/values.h"

static const struct table table = {
    "functions", "MPI function", .brief_rows = 6,
    TABLE_COLUMNS({"name", "", COLUMN_TEXT}, {"calls", "calls", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {NULL, "of the run", COLUMN_FRACTION},
                  {"wait_seconds", "waiting", COLUMN_SECONDS}, {"bytes", "bytes", COLUMN_BYTES},
                  SPREAD_COLUMNS)};

/* The default text leaves the spread over the ranks to `lines`. */
static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct call_row *row = item;
    const struct region *region = &report->model.defs.regions.items[row->region];
    struct value spread[] = {SPREAD_VALUES(report, row->spread, true)};
    for (size_t i = 0; i < COUNT_OF(spread); i++)
        spread[i] = value_if(!printer->brief, spread[i]);
    printer_row(printer, value_text(region->name), value_integer(row->calls),
                value_ticks(report, row->ticks),
                value_if(section_is_in_run(region), value_share(report, row->ticks)),
                value_call_waiting(report, row), value_integer(row->bytes), spread[0], spread[1],
                spread[2], spread[3]);
}

static void print(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &table, &report->results.functions, weigh_calls, print_row);
}

const struct section section_functions = {"functions", "the MPI functions by time", ANALYSE_WAITS,
                                          .brief = true, .print = print};
