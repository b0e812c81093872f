/* Takes the selected ranks through the survey and the copy, on several threads. */
#include "viewer/export/vampir/passage.h"

#include <inttypes.h>

#include "trace/base/order.h"
#include "viewer/cli/cli.h"

struct round {
    struct cut *cut;
    bool is_copy;
    OTF2_EvtReaderCallbacks *callbacks;
    struct archive_reader *archives; /* for each thread */
    uint64_t declared;
    _Atomic uint64_t events;
};

struct reading_state {
    struct passage passage; /* first, so that OTF2's callbacks and ours can share a pointer */
    struct round *round;
    uint64_t events;
};

static trace_status observe(void *context, uint64_t events)
{
    struct reading_state *state = context;
    struct round *round = state->round;
    uint64_t done = atomic_fetch_add(&round->events, events) + events;
    state->events += events;
    cli_progress(round->is_copy ? "writing" : "reading", done, later(done, round->declared));
    return target_poll();
}

static trace_status read_location(struct reading_state *state, struct archive_reader *archive)
{
    struct passage *passage = &state->passage;
    const struct cut *cut = passage->cut;
    const struct location *location = &cut->model.defs.locations.items[passage->location];
    struct event_sink sink = {state->round->callbacks, observe, state, &passage->stop};
    trace_status status =
        archive_read_events(archive, location->id, location->declared_events, &sink);
    if (passage->phase == AFTER_WINDOW)
        return passage->status;
    /* Only our own counts can be trusted. */
    if (status == TRACE_OK && state->events < location->declared_events &&
        cut->globals.attributes[ATTRIBUTE_SITE] != NONE)
        return trace_fail("%s is damaged: rank %u has %" PRIu64 " of its %" PRIu64 " events",
                          archive->anchor, passage->rank, state->events, location->declared_events);
    return status;
}

static trace_status write_part(struct reading_state *state, struct archive_reader *archive,
                               OTF2_Archive *part)
{
    struct passage *passage = &state->passage;
    const struct cut *cut = passage->cut;
    uint32_t number =
        renumbered(&cut->layout.locations, cut->model.defs.locations.items[passage->location].id);
    if (!(passage->writer = OTF2_Archive_GetEvtWriter(part, number)))
        return archive_check(OTF2_ERROR_MEM_ALLOC_FAILED);
    if (!(passage->attributes = OTF2_AttributeList_New()))
        return trace_no_memory();
    trace_status status = read_location(state, archive);
    OTF2_AttributeList_Delete(passage->attributes);
    TRACE_TRY(status);
    TRACE_TRY(archive_check(OTF2_Archive_CloseEvtWriter(part, passage->writer)));
    /* Readers complain about a location without local definitions, though it needs none. */
    OTF2_DefWriter *definitions = OTF2_Archive_GetDefWriter(part, number);
    return archive_check(definitions ? OTF2_Archive_CloseDefWriter(part, definitions)
                                     : OTF2_ERROR_MEM_ALLOC_FAILED);
}

static trace_status copy_location(struct reading_state *state, struct archive_reader *archive)
{
    OTF2_Archive *part;
    trace_status status = target_begin_part(state->passage.cut->target, &part);
    return target_end_part(part, status == TRACE_OK ? write_part(state, archive, part) : status);
}

/* A call that the original never leaves reaches as far as its last record. */
static trace_status survey_location(struct reading_state *state, struct archive_reader *archive)
{
    struct passage *passage = &state->passage;
    *passage->plan = (struct plan){.first = UINT64_MAX, .first_event = UINT64_MAX};
    TRACE_TRY(read_location(state, archive));
    if (passage->open_calls)
        passage_survey_call(passage, UINT64_MAX);
    return TRACE_OK;
}

static trace_status pass_rank(void *context, size_t index, unsigned worker)
{
    struct round *round = context;
    struct cut *cut = round->cut;
    uint32_t rank = cut->selection.ranks[index];
    const struct process *process = &cut->model.defs.ranks.items[rank];
    mark_array marks = {0};
    trace_status status = TRACE_OK;
    for (uint32_t i = 0; i < process->locations && status == TRACE_OK; i++) {
        uint32_t location = process->first_location + i;
        struct reading_state state = {{cut, rank, location, &cut->plans[location], .marks = &marks},
                                      .round = round};
        status =
            (round->is_copy ? copy_location : survey_location)(&state, &round->archives[worker]);
        array_free(&state.passage.stack);
        array_free(&state.passage.files);
        map_free(&state.passage.file_indexes);
    }
    if (status == TRACE_OK && !round->is_copy)
        status = survey_rank(cut, &marks);
    array_free(&marks);
    return status;
}

static trace_status run_round(struct cut *cut, bool is_copy)
{
    const struct definitions *defs = &cut->model.defs;
    unsigned threads = clamped(cut->request->input.threads, 1, later(cut->selection.count, 1));
    struct round round = {cut, is_copy, OTF2_EvtReaderCallbacks_New(),
                          .archives = calloc(threads, sizeof *round.archives)};
    for (size_t i = 0; i < defs->locations.count; i++) {
        const struct location *location = &defs->locations.items[i];
        if (cut->selection.number[location->rank] != NONE &&
            location->declared_events != OTF2_UNDEFINED_UINT64)
            round.declared += location->declared_events;
    }
    trace_status status = round.callbacks && round.archives ? TRACE_OK : trace_no_memory();
    if (status == TRACE_OK) {
        passage_register_regions(round.callbacks);
        passage_register_operations(round.callbacks);
        passage_register_others(round.callbacks);
        for (unsigned i = 0; i < threads; i++)
            round.archives[i].anchor = cut->request->input.anchor;
        status = workers_run(threads, cut->selection.count, pass_rank, &round);
        for (unsigned i = 0; i < threads; i++)
            archive_close(&round.archives[i]);
    }
    free(round.archives);
    if (round.callbacks)
        OTF2_EvtReaderCallbacks_Delete(round.callbacks);
    return status;
}

trace_status cut_survey(struct cut *cut)
{
    return run_round(cut, false);
}

trace_status cut_copy_events(struct cut *cut)
{
    return run_round(cut, true);
}
