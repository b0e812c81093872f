/* The call paths that lead to MPI, where the tracer kept more than the caller. */
#include <string.h>

#include "viewer/sections/section.h"

static const struct table table = {
    "paths", "Call path", .brief_rows = 3,
    TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {"calls", "calls", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {"wait_seconds", "waiting", COLUMN_SECONDS},
                  {"path", "from", COLUMN_TEXT})};

/* Innermost first: "exchange (halo.c:45) < solve (halo.c:67) < main (halo.c:90)". */
static trace_status spell_path(const struct model *model, uint32_t context, byte_array *path)
{
    for (; context != NONE; context = model->defs.contexts.items[context].parent) {
        struct place place = place_of_context(model, context);
        struct words frame = place_words(place);
        if (place.line && place.caller)
            frame = words_format("%s (%s)", place.caller, frame.text);
        if (path->count)
            TRACE_TRY(bytes_append(path, " < ", sizeof " < " - 1));
        TRACE_TRY(bytes_append(path, frame.text, strlen(frame.text)));
    }
    return bytes_append(path, "", 1);
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct call_row *row = item;
    byte_array path = {0};
    printer_check(printer,
                  spell_path(&report->model, report->model.sites.items[row->site].context, &path));
    printer_row(printer, value_text(site_region(&report->model, row->site)->name),
                value_integer(row->calls), value_ticks(report, row->ticks),
                value_ticks(report, row->wait), value_text((const char *)path.items));
    array_free(&path);
}

/* Whether the user asked for call paths. Inlined functions also give sites a path, unasked. */
static bool callers_were_kept(const struct report *report)
{
    const char *settings = definitions_property(&report->model.defs, NONE, PROPERTY_SETTINGS);
    const char *callers = settings ? strstr(settings, "CALLERS=") : NULL;
    return callers && strtol(strchr(callers, '=') + 1, NULL, 10) > 1;
}

/* Whether some site has a caller's caller. */
static bool has_paths(const struct report *report)
{
    const struct model *model = &report->model;
    for (size_t i = 0; i < report->results.sites.count; i++) {
        uint32_t context = model->sites.items[report->results.sites.items[i].site].context;
        if (context != NONE && model->defs.contexts.items[context].parent != NONE)
            return true;
    }
    return false;
}

static void print(const struct report *report, struct printer *printer)
{
    ARRAY(struct call_row) rows = {0};
    bool any = has_paths(report);
    for (size_t i = 0; any && i < report->results.sites.count; i++) {
        const struct call_row *row = &report->results.sites.items[i];
        bool brief =
            section_is_in_run(site_region(&report->model, row->site)) && callers_were_kept(report);
        if (report->model.sites.items[row->site].context != NONE && (brief || !printer->brief))
            printer_check(printer, array_push(&rows, *row));
    }
    section_table(report, printer, &table, &rows, weigh_calls, print_row);
    if (!printer->brief && !callers_were_kept(report))
        printer_prose(printer, PROSE_ASIDE, "", "Trace with MPITRACE_CALLERS=8 for deeper paths.");
    array_free(&rows);
}

const struct section section_paths = {"paths", "the MPI calls by call path (MPITRACE_CALLERS)",
                                      ANALYSE_WAITS, .brief = true, .print = print};
