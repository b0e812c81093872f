/* The wait states, by pattern, rank and site. */
#include "trace/analysis/tally.h"
#include "trace/analysis/uncertainty.h"
#include "trace/model/scaling.h"

struct wait_tallies {
    struct tally by_rank, by_site;
};

static void fold_waits(void *into, const void *from)
{
    struct wait_row *row = into;
    const struct wait_row *other = from;
    row->pattern = other->pattern;
    row->rank = other->rank;
    row->site = other->site;
    row->count += other->count;
    row->ticks += other->ticks;
    row->judged_ticks += other->judged_ticks;
    row->uncertain += other->uncertain;
    if (instance_offer(&row->worst, other->worst))
        row->worst_cause = other->worst_cause;
}

static inline trace_status add_wait(struct tally *tally, unsigned worker,
                                    const struct wait_row *one)
{
    struct wait_row *row =
        tally_row(tally, worker, tally_key(one->pattern, earlier(one->rank, one->site)));
    if (!row)
        return TRACE_NO_MEMORY;
    fold_waits(row, one);
    return TRACE_OK;
}

/* `wait` is NULL for a call that never returned. */
static inline __attribute__((always_inline)) trace_status
count_call(struct wait_tallies *tallies, unsigned worker, uint32_t location,
           const struct call *call, const struct wait_state *wait)
{
    const struct model *model = tallies->by_rank.study->model;
    uint32_t number = model->defs.locations.items[location].rank;
    const struct rank *rank = model_rank(model, number);
    const struct timeline *line = model_timeline(model, location);
    uint64_t ticks = call_waiting(rank, call);
    uint64_t uncertain = wait ? uncertain_waiting(model, number, wait->cause, wait->until,
                                                  call->enter, call->enter + ticks)
                              : 0;
    struct scaled_ticks scaled = call_scale(model, rank, line, call, ticks);
    uint64_t count = 1;
    if (model->is_totalled) {
        count = call_scale_count(model, rank, line, call);
        uncertain = scale_figure(uncertain, scaled.all, ticks);
    }
    for (unsigned as_part = 0; as_part <= call->wrong_order && scaled.all; as_part++) {
        struct wait_row one = {as_part ? PATTERN_WRONG_ORDER : call->pattern,
                               NONE,
                               site_of_line(model, call_site(model, call)),
                               count,
                               scaled.all,
                               line->is_listener ? 0 : scaled.judged,
                               uncertain,
                               {call->enter, call->enter + ticks, location},
                               wait ? model->defs.locations.items[wait->cause].rank : NONE};
        TRACE_TRY(add_wait(&tallies->by_site, worker, &one));
        one.rank = number;
        one.site = NONE;
        if (line == rank_leader(rank))
            TRACE_TRY(add_wait(&tallies->by_rank, worker, &one));
    }
    return TRACE_OK;
}

static trace_status count_location(struct wait_tallies *tallies, unsigned worker, uint32_t location)
{
    const struct study *study = tallies->by_rank.study;
    const struct rank *rank = study_rank_at(study, location);
    const struct timeline *line = model_timeline(study->model, location);
    for (uint32_t i = line->first_wait; i < line->end_wait; i++) {
        const struct wait_state *wait = &rank->waits.items[i];
        TRACE_TRY(count_call(tallies, worker, location, &rank->calls.items[wait->call], wait));
    }
    const struct call *last = timeline_blocked_call(rank, line);
    return last ? count_call(tallies, worker, location, last, NULL) : TRACE_OK;
}

static trace_status finish_rank(void *context, uint32_t rank, unsigned worker)
{
    struct wait_tallies *tallies = context;
    const struct study *study = tallies->by_rank.study;
    TRACE_TRY(wait_finish(study, rank));
    free(matches_of(study, rank)->sent);
    matches_of(study, rank)->sent = NULL;
    RANK_EACH_LOCATION (at, &study->model->defs, rank)
        TRACE_TRY(count_location(tallies, worker, at));
    return TRACE_OK;
}

static trace_status sum_patterns(struct results *results)
{
    for (size_t i = 0; i < results->waits_by_rank.count; i++) {
        struct wait_row row = results->waits_by_rank.items[i];
        size_t count = results->waits_by_pattern.count;
        row.rank = NONE;
        if (count && results->waits_by_pattern.items[count - 1].pattern == row.pattern)
            fold_waits(&results->waits_by_pattern.items[count - 1], &row);
        else
            TRACE_TRY(array_push(&results->waits_by_pattern, row));
    }
    return TRACE_OK;
}

void matches_free(struct study *study)
{
    struct matches *matches = study->matches;
    if (!matches)
        return;
    for (uint32_t rank = study->model->first_rank; matches->ranks && rank < study->model->end_rank;
         rank++) {
        free(matches_of(study, rank)->sent);
        free(matches_of(study, rank)->roles);
        free(matches_of(study, rank)->possible);
        array_free(&matches_of(study, rank)->links);
        array_free(&matches_of(study, rank)->unreceived);
    }
    free(matches->ranks);
    free(matches->comms);
    free(matches->slots);
    free(matches->spans_hosts);
    free(matches);
    study->matches = NULL;
}

static trace_status prepare_for_clock_error(const struct study *study)
{
    const struct model *model = study->model;
    const struct process *ranks = model->defs.ranks.items;
    if (!model->clock_error.most)
        return TRACE_OK;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        TRACE_TRY(allocate_items(matches_of(study, rank)->possible,
                                 model_rank(model, rank)->calls.count));
    TRACE_TRY(allocate_items(study->matches->spans_hosts, model->defs.groups.count));
    for (size_t i = 0; i < model->defs.groups.count; i++) {
        const struct group *group = &model->defs.groups.items[i];
        bool *spans = &study->matches->spans_hosts[i];
        for (uint32_t at = 1; at < group->size && !*spans; at++)
            *spans = ranks[group->ranks[at]].host != ranks[group->ranks[0]].host;
    }
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    size_t ranks = study->model->end_rank - study->model->first_rank;
    if (!(study->matches = study_allocate(study, 1, sizeof *study->matches)) ||
        !(study->matches->ranks = study_allocate(study, ranks, sizeof *study->matches->ranks)))
        return TRACE_NO_MEMORY;
    TRACE_TRY(team_agree(study->team, prepare_for_clock_error(study)));
    TRACE_TRY(match_messages(study));
    TRACE_TRY(match_collectives(study));
    TRACE_TRY(match_pairwise(study));
    TRACE_TRY(match_blocked(study));
    batch_clear(study->batch);
    struct wait_tallies tallies = {TALLY(&study->results->waits_by_rank, fold_waits),
                                   TALLY(&study->results->waits_by_site, fold_waits)};
    TRACE_TRY(tally_fill(study, finish_rank, &tallies, &tallies.by_rank, &tallies.by_site));
    TRACE_TRY(match_gaps(study));
    return sum_patterns(study->results);
}

static void release(struct results *results)
{
    array_free(&results->waits_by_pattern);
    array_free(&results->waits_by_rank);
    array_free(&results->waits_by_site);
}

const struct analysis waits_analysis = {ANALYSE_WAITS, 0, run, release};
