/* The MPI calls by the user's line, and by the function that it called on the way to MPI. */
#include <string.h>

#include "viewer/sections/paths.h"
#include "viewer/sections/values.h"

static const struct table table = {
    "lines", "Call", .brief_rows = 5,
    TABLE_COLUMNS(
        {"function", "", COLUMN_TEXT}, {"via", "via", COLUMN_TEXT}, {NULL, "at", COLUMN_TEXT},
        {"caller", "in", COLUMN_TEXT}, {"file", NULL, COLUMN_TEXT}, {"line", NULL, COLUMN_ID},
        {"calls", "calls", COLUMN_COUNT}, {"seconds", "time", COLUMN_SECONDS},
        {NULL, "of the run", COLUMN_FRACTION}, {"wait_seconds", "waiting", COLUMN_SECONDS},
        {"bytes", NULL, COLUMN_BYTES}, SPREAD_COLUMNS, {"library", NULL, COLUMN_TEXT},
        {"module", NULL, COLUMN_TEXT}, {"offset", NULL, COLUMN_TEXT})};

/* To fit, the default text names the caller only where it has no line. */
static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct call_row *row = item;
    struct place place = place_of_site(&report->model, row->site), address = place;
    bool in_full = !printer->brief;
    address.caller = in_full ? NULL : place.caller;
    printer_row(printer, value_text(place.function), value_text(place.via),
                value_name(place_words(address).text), value_if(in_full, value_text(place.caller)),
                value_text(place.file), value_line(place.line), value_integer(row->calls),
                value_ticks(report, row->ticks),
                value_if(section_is_in_run(region_at(report, row->region)),
                         value_share(report, row->ticks)),
                value_call_waiting(report, row), value_integer(row->bytes),
                SPREAD_VALUES(report, row->spread, in_full), value_text(place.library),
                value_text(place.module), value_text(place.offset));
}

/* Speaks of the costliest line in a function that could be a wrapper, if that line matters. */
static void hint_skip(const struct report *report, struct printer *printer)
{
    enum { PARTS_OF_COSTLIEST = 10, LONGEST_NAME = 40 };
    const struct model *model = &report->model;
    const struct call_row *worst = NULL;
    uint64_t most = 0;
    for (size_t i = 0; i < report->results.lines.count; i++) {
        const struct call_row *row = &report->results.lines.items[i];
        uint32_t own = model->sites.items[row->site].own;
        if (own == NONE || !section_is_in_run(region_at(report, row->region)))
            continue;
        most = row->ticks > most ? row->ticks : most;
        if (model->defs.contexts.items[own].may_wrap && (!worst || row->ticks > worst->ticks))
            worst = row;
    }
    if (!worst || worst->ticks <= most / PARTS_OF_COSTLIEST)
        return;
    struct place place = place_of_site(model, worst->site);
    printer_prose(printer, PROSE_ASIDE, "",
                  "If %s lies in a mere wrapper, --skip '%s' shows the lines that call it.",
                  place_words(place).text,
                  strlen(place.caller) > LONGEST_NAME ? "FUNCTION" : place.caller);
}

/* The default text leaves out MPI_Init, MPI_Finalize and calls whose caller is unknown. */
static void print(const struct report *report, struct printer *printer)
{
    ARRAY(struct call_row) rows = {0};
    for (size_t i = 0; i < report->results.lines.count; i++) {
        const struct call_row *row = &report->results.lines.items[i];
        if (!printer->brief || (section_is_in_run(region_at(report, row->region)) &&
                                report->model.sites.items[row->site].caller != NONE))
            printer_check(printer, array_push(&rows, *row));
    }
    section_table(report, printer, &table, &rows, weigh_calls, print_row);
    section_hint_lines(report, printer);
    hint_skip(report, printer);
    if (paths_are_limited(report))
        paths_hint_at_depth(report, printer);
    array_free(&rows);
}

const struct section section_lines = {"lines", "the MPI calls by your own source line",
                                      ANALYSE_WAITS, .brief = true, .print = print};
