#include "viewer/export/paraver/paraver.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "trace/base/order.h"
#include "viewer/cli/output.h"

enum { RECORDS, LABELS, ROWS, PROFILE_VIEW, MATRIX_VIEW, FILES };

/* Paraver reads a compressed .prv, but only a plain .pcf and .row. */
static trace_status open_files(const char *name, struct output outputs[FILES])
{
    const char *extensions[FILES] = {path_ends_in(name, ".gz") ? ".prv.gz" : ".prv", ".pcf", ".row",
                                     ".profile.cfg", ".matrix.cfg"};
    size_t stem = path_stem(name, path_stem(name, strlen(name), ".gz"), ".prv");
    struct stat found;
    struct destination destination;
    destination_resolve(name, &destination);
    if (name[strlen(name) - 1] == '/' || destination.descriptor >= 0 ||
        (stat(name, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode)))
        return trace_fail("cannot write %s: give a file's name, such as run.prv", name);
    char paths[FILES][PATH_MAX];
    for (int i = 0; i < FILES; i++)
        if (snprintf(paths[i], PATH_MAX, "%.*s%s", (int)stem, name, extensions[i]) >= PATH_MAX)
            return trace_fail("the name of the output is too long");
    bool ours = destination_mentions(paths[LABELS], PARAVER_MARK);
    if (!ours && destination_mentions(paths[LABELS], "DEFAULT_OPTIONS"))
        return trace_fail("%s belongs to another tool's trace: name another output with -o",
                          paths[LABELS]);
    for (int i = 0; i < FILES; i++)
        TRACE_TRY((ours ? output_open_over_export : output_open)(&outputs[i], paths[i]));
    return TRACE_OK;
}

/* A line is one value whatever the path to it, or Paraver's tables would split it. */
static trace_status number_lines(struct paraver *paraver)
{
    const struct definitions *defs = paraver->defs;
    TRACE_TRY(allocate_items(paraver->line_contexts, defs->contexts.count));
    struct map firsts = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < defs->contexts.count && status == TRACE_OK; i++) {
        const struct context *frame = &defs->contexts.items[i];
        uint64_t key = frame->line ? hash_bytes(frame->line, frame->file, strlen(frame->file)) : 0;
        uint64_t first = map_get(&firsts, key);
        paraver->line_contexts[i] = first == MAP_ABSENT ? i : first;
        if (first == MAP_ABSENT)
            status = map_put(&firsts, key, i);
    }
    map_free(&firsts);
    return status;
}

static trace_status prepare(struct paraver *paraver)
{
    const struct definitions *defs = paraver->defs = &paraver->trace.model.defs;
    paraver->trace.zero = later(paraver->trace.zero, paraver->trace.model.from);
    TRACE_TRY(allocate_items(paraver->calls, defs->regions.count));
    TRACE_TRY(allocate_items(paraver->metric_types, defs->metrics.count));
    TRACE_TRY(allocate_items(paraver->cpus, defs->locations.count));
    TRACE_TRY(allocate_items(paraver->comm_ids, defs->comms.count));
    TRACE_TRY(allocate_items(paraver->used_regions, defs->regions.count));
    TRACE_TRY(allocate_items(paraver->used_contexts, defs->contexts.count));
    for (size_t i = 0; i < defs->regions.count; i++) {
        enum region_kind kind = defs->regions.items[i].kind;
        paraver->calls[i] = numbering_of_call(defs, i);
        paraver->is_hybrid |= kind >= REGION_PARALLEL && kind <= REGION_DEVICE_CALL;
    }
    for (size_t i = 0; i < defs->metrics.count; i++)
        paraver->metric_types[i] = numbering_of_metric(defs, i);
    /* Whoever chose a depth gets all of it. */
    const char *settings = definitions_property(defs, NONE, PROPERTY_SETTINGS);
    paraver->most_callers =
        settings && strcasestr(settings, "CALLERS=") ? MOST_FRAMES : USUAL_CALLERS;
    return number_lines(paraver);
}

static trace_status write_files(const struct export_request *request, struct paraver *paraver,
                                struct output outputs[FILES])
{
    TRACE_TRY(open_files(request->output, outputs));
    TRACE_TRY(export_load(request, ANALYSE_MESSAGES, &paraver->trace));
    TRACE_TRY(prepare(paraver));
    TRACE_TRY(paraver_count_totalled_sends(paraver));
    TRACE_TRY(paraver_write_layout(paraver, outputs[RECORDS].stream, outputs[ROWS].stream));
    TRACE_TRY(paraver_write_body(paraver, request->input.threads, outputs[RECORDS].stream));
    paraver_write_profile_view(paraver, outputs[PROFILE_VIEW].stream);
    paraver_write_matrix_view(paraver, outputs[MATRIX_VIEW].stream);
    return paraver_write_labels(paraver, outputs[LABELS].stream);
}

static trace_status write_paraver(const struct export_request *request)
{
    struct output outputs[FILES] = {0};
    struct paraver paraver = {0};
    trace_status status = write_files(request, &paraver, outputs);
    status = output_close_all(outputs, FILES, status);
    free(paraver.calls);
    free(paraver.metric_types);
    free(paraver.cpus);
    free(paraver.comm_ids);
    free(paraver.line_contexts);
    free(paraver.used_regions);
    free(paraver.used_contexts);
    export_unload(&paraver.trace);
    return status;
}

const struct export_format export_paraver = {
    "paraver", "PATH.prv, .pcf and .row, and two views (.cfg)", .write = write_paraver};
