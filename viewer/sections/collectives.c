/* The traffic of collective operations. */
#include "viewer/sections/section.h"

static const struct table table = {"collectives", "Collective", .brief_rows = 3,
                                   TABLE_COLUMNS({"function", "", COLUMN_TEXT},
                                                 {"calls", "calls", COLUMN_COUNT},
                                                 {"bytes_sent", "sent", COLUMN_BYTES},
                                                 {"bytes_received", "received", COLUMN_BYTES})};

static uint64_t weigh(const void *item)
{
    const struct collective_row *row = item;
    return row->sent + row->received + row->calls;
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct collective_row *row = item;
    const struct region *region = &report->model.defs.regions.items[row->region];
    if (section_is_in_run(region) || !printer->brief)
        printer_row(printer, value_text(region->name), value_integer(row->calls),
                    value_integer(row->sent), value_integer(row->received));
}

static void print(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &table, &report->results.collectives, weigh, print_row);
}

const struct section section_collectives = {"collectives", "the traffic of collective operations",
                                            .brief = true, .print = print};
