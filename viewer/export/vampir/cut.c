#include "viewer/export/vampir/cut.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/order.h"
#include "viewer/cli/cli.h"

trace_status cut_read_definitions(const struct cut *cut, definition_chooser *choose, void *context,
                                  const trace_status *status)
{
    struct archive_reader archive = {.anchor = cut->request->input.anchor};
    TRACE_TRY(archive_open(&archive));
    trace_status outcome = archive_read_definitions(&archive, choose, context, status);
    archive_close(&archive);
    return outcome;
}

static trace_status check_window(const struct cut *cut)
{
    const struct model *model = &cut->model;
    uint64_t first = UINT64_MAX, last = 0;
    for (size_t i = 0; i < model->defs.locations.count; i++) {
        if (layout_keeps_location(cut, i)) {
            first = earlier(first, cut->plans[i].first_event);
            last = later(last, cut->plans[i].last_event);
        }
    }
    return first > last ? TRACE_OK : read_check_window(model, first, last);
}

/* OTF2 allows no samples beside Enter and Leave. */
static trace_status choose_form_of_regions(struct cut *cut)
{
    size_t locations = cut->model.defs.locations.count;
    bool has_samples = false;
    for (size_t i = 0; i < locations; i++) {
        cut->has_enter |= cut->plans[i].has_enter;
        has_samples |= cut->plans[i].has_samples;
    }
    cut->writes_paths = cut->has_enter && has_samples;
    for (size_t i = 0; cut->writes_paths && i < locations; i++) {
        struct location_plan *plan = &cut->plans[i];
        TRACE_TRY(allocate_items(plan->path_numbers, plan->paths.list.count));
        TRACE_TRY(call_paths_unify(&plan->paths, &cut->paths, plan->path_numbers));
    }
    return TRACE_OK;
}

static uint64_t longest_list(const struct cut_layout *layout)
{
    uint64_t longest = 2 * (uint64_t)layout->locations.count;
    for (size_t i = 0; i < layout->groups.count; i++)
        longest = later(longest, layout->groups.items[i].remaining);
    return longest;
}

static trace_status copy_property(const struct cut *cut, OTF2_Reader *reader, const char *name)
{
    char *value = NULL;
    /* With this property, a cut would be taken for the merge of the original's journals. */
    if (strcmp(name, ANCHOR_PROPERTY_JOURNALS) == 0 ||
        OTF2_Reader_GetProperty(reader, name, &value) != OTF2_SUCCESS)
        return TRACE_OK;
    /* A team's members can begin after a window's end, and a lock's order starts before it. */
    bool untrue = cut->model.windowed && fnmatch(ANCHOR_PROPERTIES_THREADS_COMPLETE, name, 0) == 0;
    OTF2_ErrorCode code = OTF2_Archive_SetProperty(target_archive(cut->target)->handle, name,
                                                   untrue ? "false" : value, true);
    free(value);
    return archive_check(code);
}

static trace_status copy_properties(const struct cut *cut)
{
    struct archive_reader archive = {.anchor = cut->request->input.anchor};
    uint32_t count = 0;
    char **names = NULL;
    TRACE_TRY(archive_open(&archive));
    OTF2_Reader_GetPropertyNames(archive.reader, &count, &names);
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < count && status == TRACE_OK; i++)
        status = copy_property(cut, archive.reader, names[i]);
    free(names);
    archive_close(&archive);
    if (status != TRACE_OK || !cut->lacks_messages)
        return status;
    return archive_check(OTF2_Archive_SetBoolProperty(
        target_archive(cut->target)->handle, ANCHOR_PROPERTY_COMMUNICATION_COMPLETE, false, true));
}

/* For the report to show, since the cut's figures are not the job's. */
static void describe(const struct cut *cut, char *note, size_t size)
{
    const struct export_request *request = cut->request;
    char from[48] = "", to[48] = "";
    bool all_ranks = cut->selection.count == cut->model.defs.ranks.count;
    if (request->input.window.has_from)
        snprintf(from, sizeof from, " --from %.9g", request->input.window.from);
    if (request->input.window.has_to)
        snprintf(to, sizeof to, " --to %.9g", request->input.window.to);
    bool is_part = cut->model.windowed || !all_ranks;
    if (!is_part && !cut->is_plain)
        return;
    snprintf(
        note, size, "this trace is a cut (mpitrace-export%s%s%s%s%.500s): %s%s%s%s",
        cut->is_plain ? " --format scalasca" : "", from, to, all_ranks ? "" : " --ranks ",
        all_ranks ? "" : request->ranks,
        is_part
            ? "its times and ranks count from 0, and it lacks the operations that reach beyond it"
            : "",
        !all_ranks && !cut->model.windowed && cut_has_stretches(cut)
            ? ", but for the sizes and the calls' bytes of totalled ones"
            : "",
        is_part && cut->is_plain ? "; " : "",
        cut->is_plain ? "it lacks the resources, and the waiting in calls that create or free "
                        "communicators counts as transfer"
                      : "");
}

static trace_status make_cut(struct cut *cut)
{
    const struct export_request *request = cut->request;
    const struct definitions *defs = &cut->model.defs;
    char note[1024] = "";
    archive_silence_otf2();
    TRACE_TRY(global_defs_read(&cut->globals, request->input.anchor));
    TRACE_TRY(read_set_window(&cut->model, &request->input.window));
    TRACE_TRY(selection_make(request->ranks, defs->ranks.count, &cut->selection));
    TRACE_TRY(allocate_items(cut->plans, defs->locations.count));
    TRACE_TRY(allocate_items(cut->lives, defs->locations.count));
    TRACE_TRY(layout_make(cut));
    TRACE_TRY(target_open(request->output, &cut->target));
    TRACE_TRY(cut_survey(cut));
    TRACE_TRY(check_window(cut));
    TRACE_TRY(choose_form_of_regions(cut));
    if (cut->has_unknown_records || defs->unknown_definitions)
        cli_note("%s has records or definitions of a kind that this mpitrace does not know, so the "
                 "cut may lack some, or pair messages wrongly",
                 request->input.anchor);
    if (cut_has_stretches(cut))
        cli_note(
            "parts of this run are totalled; other tools show them as %s, and sum only the rest",
            cut->is_plain ? "the region (totalled)" : "time in which measurement is off");
    TRACE_TRY(archive_fit_definitions(target_archive(cut->target), longest_list(&cut->layout)));
    TRACE_TRY(cut_copy_events(cut));
    describe(cut, note, sizeof note);
    TRACE_TRY(cut_copy_definitions(cut, note));
    return copy_properties(cut);
}

static trace_status write_cut(const struct export_request *request, bool is_plain)
{
    struct cut cut = {request, is_plain, .globals = {&cut.model.defs, .lists_resources = true},
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    trace_status status = make_cut(&cut);
    status = target_close(cut.target, status);
    for (size_t i = 0; cut.plans && i < cut.model.defs.locations.count; i++) {
        array_free(&cut.plans[i].kept);
        array_free(&cut.plans[i].reposted);
        array_free(&cut.plans[i].late_totals);
        array_free(&cut.plans[i].file_totals);
        array_free(&cut.plans[i].late_joins);
        stretch_plan_free(&cut.plans[i].stretches);
        pool_free(&cut.plans[i].paths);
        free(cut.plans[i].path_numbers);
    }
    for (size_t i = 0; i < cut.sequences.count; i++)
        array_free(&cut.sequences.items[i].incomplete);
    array_free(&cut.sequences);
    ARRAY_EACH (tile, cut.tiles)
        map_free(&tile->numbers);
    keyed_free(&cut.tiles);
    free(cut.plans);
    free(cut.lives);
    pool_free(&cut.paths);
    layout_free(&cut.layout);
    selection_free(&cut.selection);
    global_defs_free(&cut.globals);
    model_free(&cut.model);
    return status;
}

static trace_status write_vampir(const struct export_request *request)
{
    return write_cut(request, false);
}

static trace_status write_scalasca(const struct export_request *request)
{
    return write_cut(request, true);
}

const struct export_format export_vampir = {
    "vampir", "a smaller OTF2 trace, in the new folder PATH", .write = write_vampir};

const struct export_format export_scalasca = {
    "scalasca", "the same in the simpler form that Scalasca and Pipit read",
    .write = write_scalasca};
