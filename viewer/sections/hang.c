/* An unfinished run: each rank's last call, what that means, and the cycle of a deadlock. */
#include "trace/diagnosis/thread_places.h"
#include "viewer/sections/section.h"

static const struct table rank_table = {
    "last_calls", "Last calls",
    TABLE_COLUMNS(
        {"rank", "", COLUMN_ID}, {"function", "call", COLUMN_TEXT},
        {"blocked", "blocked", COLUMN_FLAG}, {"waits_for", "waits for", COLUMN_RANKS},
        {"waits_for_count", NULL, COLUMN_COUNT}, {"any_of", "any of", COLUMN_FLAG},
        {"state", "state", COLUMN_TEXT}, PLACE_COLUMNS("at"), {"since", "since", COLUMN_MOMENT},
        {"communicator", NULL, COLUMN_TEXT}, {"tag", "tag", COLUMN_ID}, {"via", "via", COLUMN_TEXT},
        {"library", NULL, COLUMN_TEXT}, {"path", NULL, COLUMN_TEXT}, {"cpu_use", NULL, COLUMN_TEXT},
        {"samples", NULL, COLUMN_COUNT}, {"sampled_function", NULL, COLUMN_TEXT},
        {"sampled_share", NULL, COLUMN_FRACTION}, {"sampled_file", NULL, COLUMN_TEXT},
        {"sampled_line", NULL, COLUMN_ID}, {"sampled_via", NULL, COLUMN_TEXT},
        {"waiting_threads", NULL, COLUMN_COUNT}, {"openmp_wait", NULL, COLUMN_TEXT},
        {"openmp_file", NULL, COLUMN_TEXT}, {"openmp_line", NULL, COLUMN_ID})};

static const struct table group_table = {
    NULL, "Ranks", .brief_rows = 10,
    TABLE_COLUMNS({NULL, "", COLUMN_RANKS}, {NULL, "state", COLUMN_TEXT},
                  {NULL, "last call", COLUMN_TEXT}, {NULL, "in", COLUMN_TEXT},
                  {NULL, "waits for", COLUMN_TEXT})};

static const struct table diagnosis_table = {"diagnosis", NULL, .shape = TABLE_LIST,
                                             TABLE_COLUMNS({"text", NULL, COLUMN_TEXT})};

static const struct table cycle_table = {"deadlock", "Deadlock cycle", .shape = TABLE_LIST,
                                         TABLE_COLUMNS({"rank", "", COLUMN_ID})};

static void print_rank(const struct report *report, struct printer *printer, const void *row)
{
    const struct last_call *call = row;
    static const char *const uses[] = {
        [CPU_NONE] = "none", [CPU_LITTLE] = "little", [CPU_BUSY] = "busy"};
    const struct model *model = &report->model;
    const struct last_samples *samples = &call->samples;
    struct place place = place_of_site(model, call->site),
                 sampled = place_of_context(model, samples->frame);
    const struct thread_stop *wait = &call->threads.waiter.stop;
    struct place construct = call->threads.waiting
                                 ? place_of_construct(model, wait->region, wait->context)
                                 : (struct place){0};
    uint32_t own = call->site == NONE ? NONE : model->sites.items[call->site].own;
    printer_row(
        printer, value_integer(call - report->hang.last_calls.items), value_text(place.function),
        value_integer(call->blocked),
        value_if(call->known, value_ranks(call->waits_for, call->listed)),
        value_if(call->known, value_integer(call->awaited)), value_integer(call->any_of),
        value_text(rank_state_name(call->state)), PLACE_VALUES(place),
        value_if(call->site != NONE, value_moment(report, call->since)),
        value_communicator(report, call->awaited ? call->first.comm : NONE),
        value_id(call->awaited ? call->first.tag : NONE), value_text(place.via),
        value_text(place.via ? place.library : NULL), value_name(hang_path_words(model, own).text),
        value_text(uses[samples->use]),
        value_if(samples->use >= CPU_NONE, value_integer(samples->count)),
        value_text(sampled.caller),
        value_if(samples->count, value_real((double)samples->in_function / samples->count)),
        value_text(sampled.file), value_line(sampled.line),
        value_text(place_of_context(model, samples->via).caller),
        value_if(call->threads.waiting, value_integer(call->threads.waiting)),
        value_text(call->threads.waiting ? model->defs.regions.items[wait->region].name : NULL),
        value_text(construct.file), value_line(construct.line));
}

static void print_group(const struct report *report, struct printer *printer, const void *row)
{
    const struct hang_group *group = row;
    uint32_t site = report->hang.last_calls.items[group->ranks.items[0]].site;
    struct place place = place_of_site(&report->model, site);
    printer_row(printer, value_ranks(group->ranks.items, group->ranks.count),
                value_text(group->state.text),
                value_if(site != NONE, value_text(place_call_words(&report->model, site).text)),
                value_text(place.via ? place.function : NULL), value_name(group->waits_for.text));
}

static void print_last_calls(const struct report *report, struct printer *printer)
{
    const struct hang *hang = &report->hang;
    if (!printer->brief) {
        section_table(report, printer, &rank_table, &hang->last_calls, NULL, print_rank);
        return;
    }
    section_table(report, printer, &group_table, &hang->groups, NULL, print_group);
    if (hang->groups.count > group_table.brief_rows)
        printer_prose(printer, PROSE_ASIDE, "", "--section last_calls has the other ranks.");
}

static void print_diagnosis(const struct report *report, struct printer *printer)
{
    const struct hang *hang = &report->hang;
    section_table(report, printer, &diagnosis_table, &hang->explanation, NULL, print_text_row);
    if (hang->unfinished)
        printer_prose(printer, PROSE_ALERT, "", "%s", hang_headline(hang));
    else if (!printer->brief)
        printer_prose(printer, PROSE_HEADING, "", "Diagnosis: none");
    for (size_t i = 0; i < hang->explanation.count; i++)
        printer_prose(printer, PROSE_PLAIN, "-", "%s", hang->explanation.items[i]);
    for (size_t i = 0; i < hang->paths.count; i++)
        printer_prose(printer, PROSE_PLAIN, "-", "%s", hang->paths.items[i]);
}

static void print_cycle_rank(const struct report *report, struct printer *printer, const void *row)
{
    (void)report;
    printer_row(printer, value_integer(*(const uint32_t *)row));
}

static void print_deadlock(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &cycle_table, &report->hang.deadlock, NULL, print_cycle_rank);
}

const struct section section_last_calls = {"last_calls", "where each rank of an unfinished run was",
                                           ANALYSE_WAITS, .brief = true, .print = print_last_calls};
const struct section section_diagnosis = {"diagnosis", "why the run did not finish", ANALYSE_WAITS,
                                          .brief = true, .print = print_diagnosis};
const struct section section_deadlock = {"deadlock", "ranks that wait for each other in a cycle",
                                         ANALYSE_WAITS, .print = print_deadlock};
