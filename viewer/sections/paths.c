/* The call paths that lead to MPI. */
#include "viewer/sections/paths.h"
#include "viewer/sections/values.h"

#include <string.h>

static const struct table table = {
    "paths", "Call path", .brief_rows = 3,
    TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {"calls", "calls", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {"wait_seconds", "waiting", COLUMN_SECONDS},
                  {"path", "from", COLUMN_PATH})};

static trace_status append(byte_array *path, const char *text)
{
    return bytes_append(path, text, strlen(text));
}

/* As place_words() has it, but a name may be of any length. */
static trace_status spell_frame(struct place place, byte_array *path)
{
    struct place address = place;
    address.caller = NULL;
    struct words at = place_words(address);
    const char *name = place.caller ? place.caller : "";
    if (!*at.text)
        return append(path, name);
    if (!*name || (!place.line && strncmp(name, at.text, strcspn(at.text, "+") + 1) == 0))
        return append(path, at.text);
    TRACE_TRY(append(path, name));
    TRACE_TRY(append(path, " ("));
    TRACE_TRY(append(path, at.text));
    return append(path, ")");
}

/* The default text has room only for the user's frames, and for what they called. */
static bool is_shown(const struct model *model, const struct printer *printer, uint32_t path,
                     uint32_t frame)
{
    if (!printer->format->for_people)
        return true;
    if (frame != path && context_is_startup(model, frame))
        return false;
    return !printer->brief || !context_is_own(model, context_own_frame(model, path)) ||
           context_is_own(model, frame) ||
           context_is_own(model, model->defs.contexts.items[frame].parent);
}

/* Innermost first: "exchange (halo.c:45) < solve (halo.c:67) < main (halo.c:90)". */
static trace_status spell_path(const struct model *model, const struct printer *printer,
                               uint32_t context, byte_array *path)
{
    for (uint32_t at = context; at != NONE; at = model->defs.contexts.items[at].parent) {
        struct place place = place_of_context(model, at);
        if (!is_shown(model, printer, context, at))
            continue;
        if (printer->brief && !place.is_own)
            place = (struct place){.caller = place.caller};
        TRACE_TRY(append(path, path->count ? " < " : ""));
        TRACE_TRY(spell_frame(place, path));
    }
    return bytes_append(path, "", 1);
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct call_row *row = item;
    const struct model *model = &report->model;
    byte_array path = {0};
    printer_check(printer,
                  spell_path(model, printer, model->sites.items[row->site].context, &path));
    printer_row(printer, value_text(site_region(model, row->site)->name), value_integer(row->calls),
                value_ticks(report, row->ticks), value_call_waiting(report, row),
                value_text((const char *)path.items));
    array_free(&path);
}

/* The depth that the user asked for, or 0. */
static long callers_asked_for(const struct report *report)
{
    const char *settings = definitions_property(&report->model.defs, NONE, PROPERTY_SETTINGS);
    const char *callers = settings ? strstr(settings, "CALLERS=") : NULL;
    return callers ? strtol(strchr(callers, '=') + 1, NULL, 10) : 0;
}

bool paths_are_limited(const struct report *report)
{
    return callers_asked_for(report) > 0;
}

/* Whether some site has a caller's caller. */
static bool has_paths(const struct model *model)
{
    for (size_t i = 0; i < model->sites.count; i++) {
        uint32_t context = model->sites.items[i].context;
        if (context != NONE && model->defs.contexts.items[context].parent != NONE)
            return true;
    }
    return false;
}

/* By default, the first release recorded no more than the direct caller. */
static bool records_paths(const struct model *model)
{
    return definitions_property(&model->defs, NONE, PROPERTY_CALLERS) != NULL;
}

static bool has_only_callers(const struct model *model)
{
    bool outside_main = false;
    for (size_t i = 0; i < model->sites.count; i++) {
        const struct site *site = &model->sites.items[i];
        const char *name =
            site->context == NONE ? "main" : model->defs.regions.items[site->caller].name;
        outside_main |= strcmp(name, "main") != 0 && strcmp(name, "<module>") != 0;
    }
    return !records_paths(model) && outside_main && !has_paths(model);
}

static bool has_no_callers(const struct model *model)
{
    for (size_t i = 0; i < model->sites.count; i++)
        if (model->sites.items[i].context != NONE)
            return false;
    return model->defs.has_mpi;
}

struct words paths_depth_words(const struct report *report)
{
    long depth = callers_asked_for(report);
    if (report->model.paths_cut != PATHS_WHOLE)
        return words_format(
            "The trace has too many paths, so MPI calls keep only their innermost frames.");
    if (depth > 0)
        return words_format(
            "MPITRACE_CALLERS=%ld kept at most %s of each MPI call. Trace without it for whole "
            "paths.",
            depth, depth == 1 ? "the direct caller" : words_counted(depth, "caller").text);
    if (has_no_callers(&report->model))
        return words_format("This trace has no call paths for its MPI calls.");
    if (has_only_callers(&report->model))
        return words_format(
            "This trace has only the direct caller of each MPI call. A new one has whole paths.");
    return (struct words){""};
}

void paths_hint_at_depth(const struct report *report, struct printer *printer)
{
    printer_prose(printer, PROSE_ASIDE, "", "%s", paths_depth_words(report).text);
}

/* `lines` says enough for the default text, unless the user asked for paths. */
static void print(const struct report *report, struct printer *printer)
{
    ARRAY(struct call_row) rows = {0};
    bool any = printer->brief ? callers_asked_for(report) > 1 && has_paths(&report->model)
                              : records_paths(&report->model) || has_paths(&report->model);
    for (size_t i = 0; any && i < report->results.sites.count; i++) {
        const struct call_row *row = &report->results.sites.items[i];
        if (report->model.sites.items[row->site].context != NONE &&
            (!printer->brief || section_is_in_run(site_region(&report->model, row->site))))
            printer_check(printer, array_push(&rows, *row));
    }
    section_table(report, printer, &table, &rows, weigh_calls, print_row);
    if (!printer->brief)
        paths_hint_at_depth(report, printer);
    array_free(&rows);
}

const struct section section_paths = {"paths", "the MPI calls by call path", ANALYSE_WAITS,
                                      .brief = true, .print = print};
