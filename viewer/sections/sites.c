/* The MPI calls by the line that called MPI itself, whoever's it is. */
#include <string.h>

#include "trace/base/keyed_array.h"
#include "viewer/sections/values.h"

static const struct table table = {
    "sites", "Call site",
    TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {NULL, "at", COLUMN_TEXT},
                  {"caller", "in", COLUMN_TEXT}, {"file", NULL, COLUMN_TEXT},
                  {"line", NULL, COLUMN_ID}, {"calls", "calls", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {NULL, "of the run", COLUMN_FRACTION},
                  {"wait_seconds", "waiting", COLUMN_SECONDS}, {"bytes", NULL, COLUMN_BYTES},
                  {"module", NULL, COLUMN_TEXT}, {"offset", NULL, COLUMN_TEXT},
                  {"no_line", NULL, COLUMN_TEXT})};

typedef KEYED_ARRAY(struct call_row) caller_rows;

static uint64_t line_key(struct place place)
{
    const char *parts[] = {place.function, place.caller, place.file, place.module, place.offset};
    uint64_t key = place.line;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        key = hash_combine(key, parts[i] ? hash_bytes(0, parts[i], strlen(parts[i])) : 0);
    return key;
}

/* A line has several sites if it is reached along several call paths. This adds them up. */
static trace_status sites_by_line(const struct report *report, caller_rows *lines)
{
    for (size_t i = 0; i < report->results.sites.count; i++) {
        const struct call_row *row = &report->results.sites.items[i];
        uint64_t key = line_key(place_of_caller(&report->model, row->site));
        struct call_row *line;
        TRY_KEYED_ITEM(line, lines, key,
                       (struct call_row){.region = row->region, .site = row->site});
        line->calls += row->calls;
        line->ticks += row->ticks;
        line->wait += row->wait;
        line->unsampled_ticks += row->unsampled_ticks;
        line->bytes += row->bytes;
    }
    return TRACE_OK;
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct call_row *row = item;
    struct place place = place_of_caller(&report->model, row->site);
    struct place address = place;
    address.caller = NULL;
    struct words at = place_words(address);
    printer_row(printer, value_text(place.function), value_name(at.text), value_text(place.caller),
                value_text(place.file), value_line(place.line), value_integer(row->calls),
                value_ticks(report, row->ticks),
                value_if(section_is_in_run(site_region(&report->model, row->site)),
                         value_share(report, row->ticks)),
                value_call_waiting(report, row), value_integer(row->bytes),
                value_text(place.module), value_text(place.offset), value_text(place.no_line));
}

static void print(const struct report *report, struct printer *printer)
{
    caller_rows lines = {0};
    printer_check(printer, sites_by_line(report, &lines));
    section_table(report, printer, &table, &lines, weigh_calls, print_row);
    section_hint_lines(report, printer);
    keyed_free(&lines);
}

const struct section section_sites = {"sites", "the MPI calls by direct caller", ANALYSE_WAITS,
                                      .print = print};
