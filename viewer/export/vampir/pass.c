#include "viewer/export/vampir/pass.h"

#include <inttypes.h>

#include "trace/base/order.h"
#include "viewer/cli/cli.h"

/* The survey or the copy of all selected ranks, on several threads. */
struct pass_job {
    struct cut *cut;
    bool is_copy;
    OTF2_EvtReaderCallbacks *callbacks;
    struct archive_reader *archives; /* for each thread */
    uint64_t declared;
    _Atomic uint64_t events;
};

struct location_job {
    struct event_pass pass; /* first, so that OTF2's callbacks and ours can share a pointer */
    struct pass_job *job;
    uint64_t events;
};

static trace_status count_events(void *context, uint64_t events)
{
    struct location_job *state = context;
    struct pass_job *job = state->job;
    uint64_t done = atomic_fetch_add(&job->events, events) + events;
    state->events += events;
    cli_progress(job->is_copy ? "writing" : "reading", done, later(done, job->declared));
    return TRACE_OK;
}

static trace_status read_location(struct location_job *state, struct archive_reader *archive)
{
    struct event_pass *pass = &state->pass;
    const struct cut *cut = pass->cut;
    const struct location *location = &cut->model.defs.locations.items[pass->location];
    struct event_sink sink = {state->job->callbacks, count_events, state, &pass->stop};
    trace_status status =
        archive_read_events(archive, location->id, location->declared_events, &sink);
    if (pass->phase == AFTER_WINDOW)
        return pass->status;
    /* Only in mpitrace's own traces are the declared counts of events reliable. */
    if (status == TRACE_OK && state->events < location->declared_events &&
        cut->globals.attributes[ATTRIBUTE_SITE] != NONE)
        return trace_fail("%s is damaged: rank %u has %" PRIu64 " of its %" PRIu64 " events",
                          archive->anchor, pass->rank, state->events, location->declared_events);
    return status;
}

static trace_status write_part(struct location_job *state, struct archive_reader *archive,
                               OTF2_Archive *part)
{
    struct event_pass *pass = &state->pass;
    const struct cut *cut = pass->cut;
    uint32_t number =
        renumbered(&cut->layout.locations, cut->model.defs.locations.items[pass->location].id);
    if (!(pass->writer = OTF2_Archive_GetEvtWriter(part, number)))
        return archive_check(OTF2_ERROR_MEM_ALLOC_FAILED);
    if (!(pass->attributes = OTF2_AttributeList_New()))
        return trace_no_memory();
    trace_status status = read_location(state, archive);
    pass_write_timed_rows(pass);
    OTF2_AttributeList_Delete(pass->attributes);
    TRACE_TRY(status);
    TRACE_TRY(pass->status);
    TRACE_TRY(archive_check(OTF2_Archive_CloseEvtWriter(part, pass->writer)));
    /* Readers complain about a location without local definitions, though it needs none. */
    OTF2_DefWriter *definitions = OTF2_Archive_GetDefWriter(part, number);
    return archive_check(definitions ? OTF2_Archive_CloseDefWriter(part, definitions)
                                     : OTF2_ERROR_MEM_ALLOC_FAILED);
}

static trace_status copy_location(struct location_job *state, struct archive_reader *archive)
{
    OTF2_Archive *part;
    trace_status status = target_begin_part(state->pass.cut->target, &part);
    return target_end_part(part, status == TRACE_OK ? write_part(state, archive, part) : status);
}

/* A call that the original never leaves reaches as far as its last record. */
static trace_status survey_location(struct location_job *state, struct archive_reader *archive)
{
    struct event_pass *pass = &state->pass;
    *pass->plan = (struct location_plan){.first = UINT64_MAX, .first_event = UINT64_MAX};
    TRACE_TRY(read_location(state, archive));
    if (pass->open_calls)
        pass_survey_call(pass, UINT64_MAX);
    return TRACE_OK;
}

static trace_status pass_rank(void *context, size_t index, unsigned worker)
{
    struct pass_job *job = context;
    struct cut *cut = job->cut;
    uint32_t rank = cut->selection.ranks[index];
    const struct process *process = &cut->model.defs.ranks.items[rank];
    operation_record_array records = {0};
    early_switch_array switches = {0};
    struct matched_probes probes = {0};
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < process->locations && status == TRACE_OK; i++) {
        uint32_t location = process->first_location + i;
        if (!layout_keeps_location(cut, location))
            continue;
        struct location_job state = {{cut, rank, location, &cut->plans[location], .probes = &probes,
                                      .records = &records, .switches = &switches, .path = NONE},
                                     .job = job};
        status = (job->is_copy ? copy_location : survey_location)(&state, &job->archives[worker]);
        array_free(&state.pass.stack);
        map_free(&state.pass.found_paths);
        keyed_free(&state.pass.files);
        array_free(&state.pass.threads.open);
        array_free(&state.pass.threads.locks);
    }
    if (status == TRACE_OK && !job->is_copy)
        status = survey_rank(cut, &records);
    if (status == TRACE_OK && !job->is_copy)
        status = survey_late_members(cut, rank);
    survey_pauses(cut, rank, &switches);
    array_free(&switches);
    array_free(&records);
    matched_probes_free(&probes);
    return status;
}

static trace_status run_pass(struct cut *cut, bool is_copy)
{
    const struct definitions *defs = &cut->model.defs;
    unsigned threads = clamped(cut->request->input.threads, 1, later(cut->selection.count, 1));
    struct pass_job job = {cut, is_copy, OTF2_EvtReaderCallbacks_New(),
                           .archives = calloc(threads, sizeof *job.archives)};
    for (size_t i = 0; i < defs->locations.count; i++) {
        const struct location *location = &defs->locations.items[i];
        if (layout_keeps_location(cut, i) && location->declared_events != OTF2_UNDEFINED_UINT64)
            job.declared += location->declared_events;
    }
    trace_status status = job.callbacks && job.archives ? TRACE_OK : trace_no_memory();
    if (status == TRACE_OK) {
        pass_register_regions(job.callbacks);
        pass_register_operations(job.callbacks);
        pass_register_threads(job.callbacks);
        pass_register_totals(job.callbacks);
        pass_register_pauses(job.callbacks);
        pass_register_others(job.callbacks);
        for (unsigned i = 0; i < threads; i++)
            job.archives[i].anchor = cut->request->input.anchor;
        status = workers_run(threads, cut->selection.count, pass_rank, &job);
        for (unsigned i = 0; i < threads; i++)
            archive_close(&job.archives[i]);
    }
    free(job.archives);
    if (job.callbacks)
        OTF2_EvtReaderCallbacks_Delete(job.callbacks);
    return status;
}

trace_status cut_survey(struct cut *cut)
{
    return run_pass(cut, false);
}

trace_status cut_copy_events(struct cut *cut)
{
    return run_pass(cut, true);
}
