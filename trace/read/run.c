#include "trace/read/run.h"

#include <string.h>

#include "trace/read/leader.h"

static uint32_t timelines_of(const struct model *model, uint32_t rank)
{
    return model->defs.ranks.items[rank].locations;
}

void run_note_milestone(struct milestones *seen, const struct region *function, uint64_t enter,
                        uint64_t leave, bool unfinished)
{
    if (function->group == GROUP_INIT) {
        seen->first_opened = seen->opened++ ? earlier(seen->first_opened, leave) : leave;
        seen->last_opened = later(seen->last_opened, leave);
    } else if (seen->closed++ == 0 || enter >= seen->closing_enter) {
        seen->closing_enter = enter;
        seen->closing_leave = leave;
        seen->closed_session = function->traits & TRAIT_SESSION;
        seen->closing_unfinished = unfinished;
    }
}

/* Whether the last call that closes MPI is the end of the rank's run. */
static bool closes_the_run(const struct model *model, uint32_t number,
                           const struct milestones *seen)
{
    bool all_closed = seen->closed >= seen->opened && seen->closing_enter >= seen->last_opened;
    if (seen->closed_session) {
        /* Another session may follow, so only a process that then ends in order is done. */
        enum rank_end end = model->defs.ranks.items[number].end;
        return all_closed && (seen->closing_unfinished || end == RANK_FINALIZED ||
                              end == RANK_EXITED || end == RANK_END_UNKNOWN);
    }
    bool goes_on = false;
    for (uint32_t i = 0; i < timelines_of(model, number); i++)
        goes_on |= model_rank(model, number)->timelines[i].last_enter > seen->closing_leave;
    return seen->closed && (all_closed || !goes_on);
}

void run_apply_milestones(const struct model *model, uint32_t number, const struct milestones *seen)
{
    struct rank *rank = model_rank(model, number);
    rank->initialized = seen->opened;
    rank->begin = seen->first_opened;
    rank->finalized = closes_the_run(model, number, seen);
    rank->end = rank->finalized ? seen->closing_enter : 0;
}

static bool has_mpi_calls(const struct model *model)
{
    for (size_t site = 0; site < model->sites.count; site++)
        if (site_region(model, site)->kind == REGION_MPI)
            return true;
    return false;
}

static bool uses_sessions(const struct model *model)
{
    for (size_t site = 0; site < model->sites.count; site++)
        if (site_region(model, site)->traits & TRAIT_SESSION)
            return true;
    return false;
}

static bool is_missing(const struct model *model, enum rank_end end, bool has_events,
                       bool has_calls)
{
    if (end == RANK_END_UNKNOWN || !model->defs.has_mpi)
        return !has_events;
    /* In a cut a rank may only compute, or have stopped recording before. */
    if (definitions_property(&model->defs, NONE, PROPERTY_CUT))
        return end == RANK_MISSING || (!has_events && end != RANK_STOPPED);
    /* Our tracer records at least the call that starts it, so a rank without any has lost all. */
    return !has_calls;
}

static void survey_timelines(const struct model *model, uint32_t number)
{
    struct rank *rank = model_rank(model, number);
    bool has_events = false, has_calls = false;
    rank->first_event = UINT64_MAX;
    for (uint32_t i = 0; i < timelines_of(model, number); i++) {
        const struct timeline *line = &rank->timelines[i];
        if (!timeline_exists(line))
            continue;
        rank->first_event = earlier(rank->first_event, line->first_event);
        rank->last_event = later(rank->last_event, line->last_event);
        rank->ends_unrecorded |= line->ends_unrecorded;
        has_events |= line->events > 0;
        has_calls |= line->last_site != NONE;
    }
    rank->missing = is_missing(model, model->defs.ranks.items[number].end, has_events, has_calls);
}

static enum rank_end stated_ending(const struct model *model, uint32_t number)
{
    enum rank_end end = model->defs.ranks.items[number].end;
    const struct rank *rank = model_rank(model, number);
    /* A program that uses only sessions has no MPI_Finalize to call before it exits. */
    if (end == RANK_EXITED && rank->finalized && !rank->timelines->unfinished)
        return RANK_FINALIZED;
    const char *name = definitions_property(&model->defs, number, PROPERTY_PROCESS_END);
    if (end != RANK_STOPPED)
        return end;
    for (enum rank_end known = 0; name && known < RANK_END_UNKNOWN; known++)
        if (strcmp(name, rank_end_names[known]) == 0)
            end = known;
    /* A journal can stop on its very last block. A call that it cut short has no length. */
    bool returned = rank->finalized && rank->timelines->last_leave > rank->end;
    return returned && (end == RANK_STOPPED || end == RANK_KILLED) ? RANK_FINALIZED : end;
}

/* "Killed" is all that the merger can say of a journal that lacks its end. */
static bool left_no_word(const struct rank *rank, bool ranks_end_together)
{
    return rank->ending == RANK_STOPPED || rank->ending == RANK_MISSING ||
           (rank->ending == RANK_KILLED && rank->ends_unrecorded && ranks_end_together);
}

/* No rank gets through MPI_Finalize before all are there, which tells of those that left no word.
 */
static void find_endings(const struct team *team, struct model *model)
{
    enum { FINALIZED, SILENT, COUNTS };
    uint64_t counts[COUNTS] = {0};
    bool ranks_end_together = !uses_sessions(model);
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        struct rank *rank = model_rank(model, number);
        rank->ending = stated_ending(model, number);
        counts[FINALIZED] += rank->ending == RANK_FINALIZED;
        counts[SILENT] += left_no_word(rank, ranks_end_together);
    }
    team_reduce(team, counts, COUNTS, TEAM_SUM);
    model->finished =
        counts[FINALIZED] && counts[FINALIZED] + counts[SILENT] == model->defs.ranks.count;
    for (uint32_t rank = model->first_rank; model->finished && rank < model->end_rank; rank++)
        model_rank(model, rank)->ending = RANK_FINALIZED;
}

/* A rank that died ends when it was last seen. Returns that time, or else of its last event. */
static uint64_t find_end(const struct model *model, uint32_t number, uint64_t length)
{
    struct rank *rank = model_rank(model, number);
    if (rank->finalized)
        return rank->end;
    uint64_t seen = 0;
    definitions_number(&model->defs, number, PROPERTY_LAST_SEEN, &seen);
    seen = later(rank->last_event, earlier(seen, model->defs.origin + length));
    rank->end = rank->ending == RANK_END_UNKNOWN || rank->ends_unrecorded ? UINT64_MAX : seen;
    return seen;
}

/* A rank without a begin or an end takes the run's. */
void run_find(const struct team *team, struct model *model, uint64_t length)
{
    model->defs.has_mpi &= has_mpi_calls(model);
    for (uint32_t number = model->first_rank; number < model->end_rank; number++)
        survey_timelines(model, number);
    find_endings(team, model);
    uint64_t first[2] = {UINT64_MAX, UINT64_MAX}, last[2] = {0, 0}; /* of events, and of the run */
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        if (rank->missing)
            continue;
        first[0] = earlier(first[0], rank->first_event);
        first[1] = earlier(first[1], rank->initialized ? rank->begin : UINT64_MAX);
        last[0] = later(last[0], rank->last_event);
        last[1] = later(last[1], find_end(model, number, length));
    }
    team_reduce(team, first, 2, TEAM_MIN);
    team_reduce(team, last, 2, TEAM_MAX);
    bool empty = first[0] > last[0];
    model->first_event = empty ? model->defs.origin : first[0];
    model->last_event = empty ? model->defs.origin : later(last[0], last[1]);
    model->begin =
        clamped(first[1] == UINT64_MAX ? model->first_event : first[1], model->from, model->to);
    model->end = clamped(last[1], model->begin, model->to);
}

/*
 * A thread whose recording never came back is unrecorded for as long as its rank may have lived.
 * Of a missing rank, only the run is known to lie in that time.
 */
static void end_last_pause(const struct model *model, struct rank *rank, struct timeline *line)
{
    line->last_event =
        later(line->last_event, rank->finalized ? rank->last_event : model->last_event);
    struct call *last =
        line->end_call > line->first_call ? &rank->calls.items[line->end_call - 1] : NULL;
    if (!last || call_region(model, last)->kind != REGION_PAUSE)
        return;
    if (rank->missing) {
        last->enter = line->first_event = model->begin;
        line->last_event = model->end;
    }
    last->leave = clamped(line->last_event, last->enter, last->leave);
}

trace_status run_fit_rank(const struct model *model, uint32_t number)
{
    struct rank *rank = model_rank(model, number);
    for (uint32_t i = 0; i < timelines_of(model, number); i++)
        if (rank->timelines[i].ends_unrecorded)
            end_last_pause(model, rank, &rank->timelines[i]);
    uint64_t whole_run = overlap(rank->begin, rank->end, rank->first_event, rank->last_event);
    rank->begin = clamped(rank->begin, model->begin, model->end);
    rank->end = clamped(rank->end, rank->begin, model->end);
    return leader_choose(model, number, whole_run);
}

void run_find_totals(const struct team *team, struct model *model)
{
    enum { INSIDE, OUTSIDE, CUT_SAMPLES, ROWS, KINDS };
    uint64_t found[KINDS] = {0};
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        RANK_EACH_LOCATION (at, &model->defs, number) {
            const gap_array *stretches = &model_timeline(model, at)->totals.stretches;
            uint64_t inside = gaps_inside(stretches, model->from, model->to);
            found[INSIDE] |= inside > 0;
            found[CUT_SAMPLES] |= model_timeline(model, at)->totals.cuts_samples;
            found[ROWS] |= model_timeline(model, at)->totals.sites.count > 0;
            found[OUTSIDE] |= inside < gaps_inside(stretches, 0, UINT64_MAX);
        }
    }
    team_reduce(team, found, KINDS, TEAM_MAX);
    model->is_totalled = found[INSIDE];
    model->cuts_samples = found[CUT_SAMPLES];
    /* The cut of a window has its part of the stretches, but none of their rows. */
    bool lacks_rows = !found[ROWS] && definitions_property(&model->defs, NONE, PROPERTY_CUT);
    model->cuts_totals = found[INSIDE] && (found[OUTSIDE] || lacks_rows);
}

static trace_status add_gap(gap_array *gaps, const struct rank *rank, uint64_t begin, uint64_t end)
{
    struct gap gap = {later(begin, rank->begin), earlier(end, rank->end), 0};
    return gap.begin < gap.end ? array_push(gaps, gap) : TRACE_OK;
}

/* A rank has detail while the thread that stands for it, and those of its teams, have. */
static trace_status add_stretches(struct model *model, uint32_t number)
{
    const struct rank *rank = model_rank(model, number);
    ARRAY_EACH (part, rank_leader(rank)->totals.parts)
        if (part->is_unrecorded)
            TRACE_TRY(add_gap(&model->unrecorded, rank, part->begin, part->end));
    RANK_EACH_LOCATION (at, &model->defs, number) {
        const struct timeline *line = model_timeline(model, at);
        if (line == rank_leader(rank) || line->team_index != NONE)
            ARRAY_EACH (stretch, line->totals.stretches)
                TRACE_TRY(add_gap(&model->gaps, rank, stretch->begin, stretch->end));
    }
    return TRACE_OK;
}

static trace_status add_gaps_of_rank(struct model *model, uint32_t number)
{
    const struct rank *rank = model_rank(model, number);
    const struct timeline *leader = rank_leader(rank);
    uint64_t *until = &model->unrecorded_until[number];
    *until = rank->missing ? UINT64_MAX : 0;
    for (uint32_t i = 0; i < timelines_of(model, number); i++)
        *until = later(*until, rank->timelines[i].unrecorded_until);
    for (uint32_t i = leader->first_call; leader->unrecorded_until && i < leader->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        if (call_region(model, call)->kind == REGION_PAUSE &&
            !site_is_totalled(model, call_site(model, call)))
            TRACE_TRY(add_gap(&model->unrecorded, rank, call->enter, call->leave));
    }
    return add_stretches(model, number);
}

static trace_status pack_gaps(void *context, byte_array *packed)
{
    gap_array *gaps = context;
    gaps_unite(gaps);
    return bytes_append(packed, gaps->items, gaps->count * sizeof *gaps->items);
}

static trace_status absorb_gaps(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    gap_array *gaps = context;
    for (size_t i = 0; i < size / sizeof(struct gap); i++)
        TRACE_TRY(array_push(gaps, ((const struct gap *)data)[i]));
    return TRACE_OK;
}

static void clear_gaps(void *context)
{
    ((gap_array *)context)->count = 0;
}

static trace_status add_own_gaps(struct model *model)
{
    TRACE_TRY(allocate_items(model->unrecorded_until, model->defs.ranks.count));
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        TRACE_TRY(add_gaps_of_rank(model, rank));
    ARRAY_EACH (gap, model->unrecorded)
        TRACE_TRY(array_push(&model->gaps, *gap));
    return TRACE_OK;
}

trace_status run_find_gaps(const struct team *team, struct model *model)
{
    uint64_t any = model->flaws[FLAW_PAUSED] + model->flaws[FLAW_LOST];
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        any |= model_rank(model, rank)->missing;
    team_reduce(team, &any, 1, TEAM_MAX);
    if (!any && !model->is_totalled)
        return TRACE_OK;
    TRACE_TRY(team_agree(team, add_own_gaps(model)));
    team_reduce(team, model->unrecorded_until, model->defs.ranks.count, TEAM_MAX);
    if (!any) {
        free(model->unrecorded_until);
        model->unrecorded_until = NULL;
    }
    TRACE_TRY(team_share(team, pack_gaps, absorb_gaps, clear_gaps, &model->unrecorded));
    TRACE_TRY(team_share(team, pack_gaps, absorb_gaps, clear_gaps, &model->gaps));
    if (!model->is_totalled)
        return TRACE_OK;
    return team_agree(team, detail_weigh(&model->detail, &model->gaps, &model->unrecorded,
                                         model->begin, model->end));
}
