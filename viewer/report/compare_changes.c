/* The tables of what changed against the reference, each with the largest change first. */
#include <inttypes.h>
#include <string.h>

#include "viewer/report/compare.h"
#include "viewer/sections/section.h"

/* A difference of samples is a change if it is this many times their standard error. */
enum { STANDARD_ERRORS = 3 };

#define RUN_COLUMN                                                                                 \
    {                                                                                              \
        "trace", "run", COLUMN_TEXT                                                                \
    }
#define CALL_COLUMNS                                                                               \
    {"reference_calls", "calls before", COLUMN_COUNT},                                             \
    {                                                                                              \
        "calls", "after", COLUMN_COUNT                                                             \
    }
#define TIME_COLUMNS                                                                               \
    {"reference_seconds", "time before", COLUMN_SECONDS},                                          \
    {                                                                                              \
        "seconds", "after", COLUMN_SECONDS                                                         \
    }
#define CHANGE_COLUMNS                                                                             \
    RUN_COLUMN, CALL_COLUMNS, TIME_COLUMNS,                                                        \
    {                                                                                              \
        "change_seconds", "change", COLUMN_CHANGE                                                  \
    }
#define MOVE_COLUMNS                                                                               \
    {NULL, "at", COLUMN_TEXT}, {"caller", NULL, COLUMN_TEXT}, {"file", NULL, COLUMN_TEXT},         \
        {"line", NULL, COLUMN_ID}, CHANGE_COLUMNS, {"match", NULL, COLUMN_TEXT},                   \
        {"reference_file", NULL, COLUMN_TEXT},                                                     \
    {                                                                                              \
        "reference_line", NULL, COLUMN_ID                                                          \
    }

static const struct table tables[COMPARE_TABLES] = {
    [COMPARE_FUNCTIONS] = {"functions", "MPI function", .brief_rows = 8,
                           TABLE_COLUMNS({"name", "", COLUMN_TEXT}, CHANGE_COLUMNS)},
    [COMPARE_LINES] = {"lines", "Call", .brief_rows = 8,
                       TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {"via", "via", COLUMN_TEXT},
                                     MOVE_COLUMNS)},
    [COMPARE_FILE_LINES] = {"file_lines", "I/O outside MPI", .brief_rows = 5,
                            TABLE_COLUMNS({"function", "", COLUMN_TEXT},
                                          {"via", "via", COLUMN_TEXT}, MOVE_COLUMNS)},
    [COMPARE_SITES] = {"sites", "Call site",
                       TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {NULL, NULL, COLUMN_TEXT},
                                     MOVE_COLUMNS)},
    [COMPARE_HOTSPOTS] = {"hotspots", "Hot spot", .brief_rows = 8,
                          TABLE_COLUMNS({"function", "", COLUMN_TEXT}, RUN_COLUMN, TIME_COLUMNS,
                                        {"change_seconds", "change", COLUMN_CHANGE},
                                        {"noise_seconds", "noise", COLUMN_SECONDS},
                                        {"significant", NULL, COLUMN_FLAG},
                                        {"reference_samples", NULL, COLUMN_COUNT},
                                        {"samples", NULL, COLUMN_COUNT})},
    [COMPARE_REGIONS] = {"regions", "Region", .brief_rows = 8,
                         TABLE_COLUMNS({"name", "", COLUMN_TEXT}, CHANGE_COLUMNS)},
};

struct change_row {
    struct place_change change; /* of its places, only those of a line or site are set */
    uint32_t name;
    bool has_calls[2], has_time[2];
    double noise; /* 0 for what is not sampled */
    size_t order;
};

struct change_table {
    const struct run_comparison *comparison;
    struct printer *printer;
    enum compare_table kind;
    ARRAY(struct change_row) rows;
    struct short_stops stopped_short;
    bool has_unclear;
};

/* NAN if it cannot be told. */
static double change_of(const struct change_row *row)
{
    return row->has_time[0] && row->has_time[1]
               ? row->change.sums[1].seconds - row->change.sums[0].seconds
               : NAN;
}

static bool is_noise(const struct change_row *row)
{
    return row->noise > 0 && fabs(change_of(row)) <= row->noise;
}

static int largest_first(const void *left, const void *right)
{
    const struct change_row *a = left, *b = right;
    double one = fabs(a->change.sums[1].seconds - a->change.sums[0].seconds);
    double other = fabs(b->change.sums[1].seconds - b->change.sums[0].seconds);
    int order = COMPARE(is_noise(a), is_noise(b));
    order = order ? order : COMPARE(other, one);
    return order ? order : COMPARE(a->order, b->order);
}

static trace_status add_row(struct change_table *table, struct change_row row)
{
    const struct compared_run *runs[] = {table->comparison->runs.items, row.change.run};
    for (int side = 0; side < 2; side++) {
        row.has_calls[side] &= runs[side]->has_all_work;
        row.has_time[side] &= runs[side]->has_all_work;
    }
    row.order = table->rows.count;
    return runs[0]->has_all_work || runs[1]->has_all_work ? array_push(&table->rows, row)
                                                          : TRACE_OK;
}

static bool has_places(enum compare_table kind)
{
    return kind == COMPARE_LINES || kind == COMPARE_SITES || kind == COMPARE_FILE_LINES;
}

static trace_status add_places(struct change_table *table, const struct compared_run *run)
{
    place_changes changes = {0};
    unsigned kind = 1U << (table->kind == COMPARE_FILE_LINES ? REGION_FILE : REGION_MPI);
    bool before = table->comparison->runs.items->region_kinds & kind,
         after = run->region_kinds & kind;
    trace_status status =
        compare_places(table->comparison, run, table->kind, &changes, &table->stopped_short);
    for (size_t i = 0; i < changes.count && status == TRACE_OK; i++)
        status = add_row(table, (struct change_row){changes.items[i], .has_calls = {before, after},
                                                    .has_time = {before, after}});
    array_free(&changes);
    return status;
}

static struct named_calls named_in(const struct compared_run *run, enum compare_table kind,
                                   uint32_t name)
{
    uint64_t index = map_get(&run->named[kind].indexes, name);
    return index == MAP_ABSENT ? (struct named_calls){.name = NONE} : run->named[kind].items[index];
}

/* Samples are counted as chance events. A function that got none may have deserved one. */
static double sampling_noise(const struct compared_run *const runs[2],
                             const struct compared_calls sums[2])
{
    double variance = 0;
    for (int side = 0; side < 2; side++)
        variance += later(sums[side].calls, 1) * pow(runs[side]->sample_seconds, 2);
    return STANDARD_ERRORS * sqrt(variance);
}

static trace_status add_name(struct change_table *table, const struct compared_run *run,
                             struct named_calls named, const struct named_calls both[2])
{
    const struct compared_run *runs[] = {table->comparison->runs.items, run};
    struct change_row row = {.change.run = run, .name = named.name};
    for (int side = 0; side < 2; side++) {
        row.change.sums[side] = both[side].sum;
        row.has_calls[side] = runs[side]->region_kinds & 1U << named.kind;
        row.has_time[side] = row.has_calls[side] && !both[side].is_throttled;
    }
    if (table->kind == COMPARE_HOTSPOTS && row.has_time[0] && row.has_time[1])
        row.noise = sampling_noise(runs, row.change.sums);
    return add_row(table, row);
}

static trace_status add_names(struct change_table *table, const struct compared_run *run)
{
    const struct compared_run *runs[] = {table->comparison->runs.items, run};
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < runs[side]->named[table->kind].count; i++) {
            struct named_calls named = runs[side]->named[table->kind].items[i];
            struct named_calls both[] = {named_in(runs[0], table->kind, named.name),
                                         named_in(run, table->kind, named.name)};
            if (side == 0 || both[0].name == NONE)
                TRACE_TRY(add_name(table, run, named, both));
        }
    return TRACE_OK;
}

static const char *name_of(const struct change_table *table, uint32_t name)
{
    return name == NONE ? NULL : pool_text(&table->comparison->names, name);
}

static const char *match_of(const struct place_change *change)
{
    return change->is_unclear                                   ? "unclear"
           : !change->place_counts[0]                           ? "new"
           : !change->place_counts[1]                           ? "gone"
           : change->places[0].words == change->places[1].words ? "same"
                                                                : "moved";
}

/* "halo.c:41", "halo.c:41->43", "old.c:41->new.c:41", or "2->3 places in solve" */
static struct words move_words(const struct change_table *table, const struct place_change *change)
{
    const struct compared_place *before = &change->places[0], *after = &change->places[1];
    const uint32_t *counts = change->place_counts;
    const char *caller = name_of(table, change->places[counts[1] > 0].caller);
    if (change->is_unclear)
        return words_format("%" PRIu32 "->%" PRIu32 " places in %s", counts[0], counts[1],
                            caller ? caller : "one function");
    const char *was = name_of(table, change->places[!counts[0]].words);
    const char *is = name_of(table, change->places[counts[1] > 0].words);
    if (!was || !is || was == is)
        return words_format("%s", is ? is : was ? was : "");
    const char *colon = strrchr(is, ':');
    bool is_one_file = before->file != NONE && after->file != NONE && colon &&
                       strncmp(was, is, colon + 1 - is) == 0;
    return words_format("%s->%s", was, is_one_file ? colon + 1 : is);
}

static struct value value_place_line(const struct place_change *change, int side)
{
    const struct compared_place *place = &change->places[side];
    return value_if(change->place_counts[side] && !change->is_unclear && place->file != NONE,
                    value_line(place->position));
}

static void print_row(struct change_table *table, const struct change_row *row)
{
    struct printer *printer = table->printer;
    const struct place_change *change = &row->change;
    bool for_people = printer->format->for_people;
    struct value name = value_text(name_of(table, row->name)), calls[2], times[2];
    struct value run =
        value_if(!for_people || table->comparison->runs.count > 2, value_text(change->run->trace));
    struct value difference = value_if(!for_people || !is_noise(row), value_real(change_of(row)));
    for (int side = 0; side < 2; side++) {
        calls[side] = value_if(row->has_calls[side], value_integer(change->sums[side].calls));
        times[side] = value_if(row->has_time[side], value_real(change->sums[side].seconds));
    }
    int latest = change->place_counts[1] > 0;
    const struct compared_place *place = &change->places[latest];
    table->has_unclear |= change->is_unclear;
    if (table->kind == COMPARE_HOTSPOTS)
        printer_row(printer, name, run, times[0], times[1], difference,
                    value_if(isfinite(change_of(row)), value_real(row->noise)),
                    value_if(isfinite(change_of(row)), value_integer(!is_noise(row))), calls[0],
                    calls[1]);
    else if (has_places(table->kind))
        printer_row(
            printer, value_text(name_of(table, place->function)),
            value_text(name_of(table, place->via)), value_name(move_words(table, change).text),
            value_text(name_of(table, place->caller)), value_text(name_of(table, place->file)),
            value_place_line(change, latest), run, calls[0], calls[1], times[0], times[1],
            difference, value_text(match_of(change)),
            value_if(change->place_counts[0], value_text(name_of(table, change->places[0].file))),
            value_place_line(change, 0));
    else
        printer_row(printer, name, run, calls[0], calls[1], times[0], times[1], difference);
}

/* Says which runs lack a kind of record that another has. */
static void explain_lack(const struct change_table *table, unsigned kinds, const char *lack)
{
    const struct compared_run *runs = table->comparison->runs.items;
    bool any = false;
    for (size_t i = 0; i < table->comparison->runs.count; i++)
        any |= runs[i].region_kinds & kinds;
    for (size_t i = 0; i < table->comparison->runs.count && any; i++)
        if (!(runs[i].region_kinds & kinds))
            printer_prose(table->printer, PROSE_ASIDE, "", "%s %s.", runs[i].trace, lack);
}

static void explain(const struct change_table *table)
{
    if (table->has_unclear)
        printer_prose(table->printer, PROSE_ASIDE, "",
                      "Like calls that cannot be told apart after an edit or a rebuild are added "
                      "up as several places.");
    const char *wrapper = name_of(table, table->stopped_short.wrapper);
    if (wrapper)
        printer_prose(table->printer, PROSE_ASIDE, "",
                      "%s is a wrapper in only one run; --skip %s compares its callers.", wrapper,
                      wrapper);
    if (table->stopped_short.lacks_path)
        printer_prose(
            table->printer, PROSE_ASIDE, "",
            "Where one run shows only the direct caller of MPI, both are compared there.");
    if (table->kind == COMPARE_HOTSPOTS) {
        if (table->rows.count && is_noise(&table->rows.items[table->rows.count - 1]))
            printer_prose(table->printer, PROSE_ASIDE, "",
                          "A difference within the noise of sampling is not shown as a change.");
        explain_lack(table, 1U << REGION_SAMPLED,
                     "was not sampled, so its hot spots do not compare; trace it with "
                     "MPITRACE_SAMPLE=200");
    }
    if (table->kind == COMPARE_FILE_LINES)
        explain_lack(table, 1U << REGION_FILE, "has no file I/O to compare; trace it with --io");
    if (table->kind == COMPARE_REGIONS) {
        explain_lack(table, 1U << REGION_MARKED, "has no marked regions to compare");
        explain_lack(table, 1U << REGION_FUNCTION, "has no instrumented functions to compare");
    }
}

void compare_print_changes(const struct run_comparison *comparison, enum compare_table kind,
                           struct printer *printer)
{
    struct change_table table = {comparison, printer, .kind = kind, .stopped_short.wrapper = NONE};
    for (size_t i = 1; i < comparison->runs.count; i++)
        printer_check(printer, (has_places(kind) ? add_places
                                                 : add_names)(&table, &comparison->runs.items[i]));
    array_sort(&table.rows, largest_first);
    printer_begin(printer, &tables[kind]);
    for (size_t i = 0; i < table.rows.count && !(printer->brief && i == tables[kind].brief_rows);
         i++)
        print_row(&table, &table.rows.items[i]);
    printer_end(printer);
    explain(&table);
    array_free(&table.rows);
}
