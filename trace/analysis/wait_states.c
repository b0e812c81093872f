/*
 * From the candidates that matching proposes to a rank's wait states: one for each call that
 * waited, in order.
 */
#include "trace/analysis/matching.h"

/* A late receiver counts only in a call that waits for nothing else. */
static bool takes_precedence(const struct wait_state *wait, enum pattern pattern,
                             const struct wait_state *old, enum pattern old_pattern)
{
    if ((pattern == PATTERN_LATE_RECEIVER) != (old_pattern == PATTERN_LATE_RECEIVER))
        return old_pattern == PATTERN_LATE_RECEIVER;
    if (wait->until != old->until)
        return wait->until > old->until;
    return wait->cause != old->cause ? wait->cause < old->cause : pattern < old_pattern;
}

static trace_status add_candidate(struct rank *rank, struct wait_state wait, enum pattern pattern)
{
    struct call *call = &rank->calls.items[wait.call];
    if (call->wait == NONE) {
        TRACE_TRY(array_push(&rank->waits, wait));
        call->wait = rank->waits.count - 1;
    } else if (takes_precedence(&wait, pattern, &rank->waits.items[call->wait], call->pattern)) {
        rank->waits.items[call->wait] = wait;
    } else {
        return TRACE_OK;
    }
    call->pattern = pattern;
    return TRACE_OK;
}

/* A test that succeeds may not have waited at all, but the failed ones before it did. */
trace_status wait_propose(const struct model *model, uint32_t number, uint32_t index,
                          enum pattern pattern, uint64_t until, uint32_t cause)
{
    struct rank *rank = model_rank(model, number);
    const struct call *call = &rank->calls.items[index];
    if (until <= call->enter && (index == 0 || !call[-1].idle_poll))
        return TRACE_OK;
    if (call_region(model, call)->group == GROUP_TEST)
        pattern = PATTERN_WAIT_IN_POLLING;
    if (until <= call->enter && pattern != PATTERN_WAIT_IN_POLLING)
        return TRACE_OK;
    return add_candidate(rank, (struct wait_state){until, index, cause}, pattern);
}

static trace_status spread_over_polls(const struct model *model, uint32_t number)
{
    struct rank *rank = model_rank(model, number);
    for (size_t i = 0, candidates = rank->waits.count; i < candidates; i++) {
        struct wait_state wait = rank->waits.items[i];
        if (rank->calls.items[wait.call].pattern != PATTERN_WAIT_IN_POLLING)
            continue;
        uint32_t first = model_timeline(model, call_location(model, number, wait.call))->first_call;
        while (wait.call-- > first && rank->calls.items[wait.call].idle_poll &&
               rank->calls.items[wait.call].wait == NONE)
            if (rank->calls.items[wait.call].enter < wait.until)
                TRACE_TRY(add_candidate(rank, wait, PATTERN_WAIT_IN_POLLING));
    }
    return TRACE_OK;
}

static trace_status put_in_order(struct rank *rank, uint32_t timelines)
{
    struct wait_state *candidates = rank->waits.items;
    struct wait_state *waits = reallocarray(NULL, rank->waits.count + 1, sizeof *waits);
    if (!waits)
        return trace_no_memory();
    uint32_t count = 0;
    for (struct timeline *line = rank->timelines; line < rank->timelines + timelines; line++) {
        line->first_wait = count;
        for (uint32_t i = line->first_call; i < line->end_call; i++) {
            struct call *call = &rank->calls.items[i];
            if (call->wait == NONE)
                continue;
            const struct wait_state *candidate = &candidates[call->wait];
            bool counts = earlier(candidate->until, call->leave) > call->enter &&
                          call->enter >= rank->begin && call->leave <= rank->end;
            call->wait = counts ? count : NONE;
            if (counts)
                waits[count++] = *candidate;
            else
                call->pattern = PATTERN_NONE;
        }
        line->end_wait = count;
    }
    free(candidates);
    rank->waits.items = waits;
    rank->waits.count = rank->waits.capacity = count;
    return TRACE_OK;
}

/* Returns whether a receive's send is known. */
static bool find_send_time(const struct study *study, uint32_t number, uint32_t index,
                           uint64_t *time)
{
    const struct traffic *traffic = &model_rank(study->model, number)->messages;
    const struct message_end *end = &traffic->ends.items[index];
    const struct channel *channel = &traffic->channels.items[end->channel];
    if (channel->sends || end->partner == NONE || end->done == NONE)
        return false;
    if (study->matches->has_all_sent || !model_owns(study->model, channel->peer)) {
        *time = matches_of(study, number)->sent[index];
        return true;
    }
    const struct rank *peer = model_rank(study->model, channel->peer);
    uint32_t post = peer->messages.ends.items[end->partner].post;
    *time = post == NONE ? 0 : peer->calls.items[post].enter;
    return true;
}

/* Notes each message on the last wait before its receipt, then carries the earliest backward. */
static trace_status mark_wrong_order(const struct study *study, uint32_t number)
{
    const struct model *model = study->model;
    struct rank *rank = model_rank(model, number);
    const struct wait_state *waits = rank->waits.items;
    uint64_t sent, *overtaken; /* by wait: a time of sending, negated so that 0 is none */
    TRACE_TRY(allocate_items(overtaken, rank->waits.count));
    const struct timeline *line = rank->timelines;
    for (uint32_t i = 0, next = 0; rank->waits.count && i < rank->messages.ends.count; i++) {
        if (!find_send_time(study, number, i, &sent))
            continue;
        uint32_t done = rank->messages.ends.items[i].done;
        if (done < line->first_call || done >= line->end_call)
            line = model_timeline(model, call_location(model, number, done));
        next = gallop(&waits->until, sizeof *waits, line->first_wait, line->end_wait,
                      rank->calls.items[done].enter, next);
        if (next > line->first_wait && waits[next - 1].until > sent)
            overtaken[next - 1] = later(overtaken[next - 1], ~sent);
    }
    for (uint32_t thread = 0; thread < model->defs.ranks.items[number].locations; thread++) {
        line = &rank->timelines[thread];
        sent = UINT64_MAX;
        for (uint32_t i = line->end_wait; i-- > line->first_wait;) {
            sent = earlier(sent, ~overtaken[i]);
            if (sent < waits[i].until &&
                rank->calls.items[waits[i].call].pattern == PATTERN_LATE_SENDER)
                rank->calls.items[waits[i].call].wrong_order = true;
        }
    }
    free(overtaken);
    return TRACE_OK;
}

trace_status wait_finish(const struct study *study, uint32_t rank)
{
    TRACE_TRY(spread_over_polls(study->model, rank));
    TRACE_TRY(put_in_order(model_rank(study->model, rank),
                           study->model->defs.ranks.items[rank].locations));
    return mark_wrong_order(study, rank);
}
