/*
 * Compares each waiter with its cause, and charges the waiting to the cause's activities. Where
 * another member owns the cause, the waiter's side of the comparison is sent there.
 */
#include "trace/analysis/delays.h"

#include "trace/analysis/tally.h"
#include "trace/analysis/uncertainty.h"

enum { WAITS_SEARCHED = 64, SITE_BITS = 19, ACTIVITY_BITS = 23 };
_Static_assert(LIMIT_SITES <= 1 << SITE_BITS && 2 * LIMIT_SEGMENTS <= 1 << ACTIVITY_BITS,
               "a key holds both");

enum delay_stage {
    STAGE_ALIGN,   /* the cause may know of a later moment at which the two were in step */
    STAGE_MEASURE, /* how much there is to explain the wait */
    STAGE_CHARGE,  /* once the costs have been propagated */
};

/* When it is sent, the waiter's activities follow it. */
struct wait_comparison {
    struct instance wait;
    uint64_t ticks; /* that it stands for; like `site`, only for charging */
    uint64_t until;
    struct wait_cost cost;
    uint32_t index, call; /* of the wait in its location's, and of the call that waits */
    uint32_t cause, site;
};

struct spent {
    int64_t ticks;
    uint32_t activity;
};

/*
 * Where a thread last looked in a cause's calls and waits, less the waiter's own index: ranks tend
 * to advance alike, so the difference predicts the next place.
 */
struct search_hint {
    uint32_t call, wait;
};

struct delay_pass {
    struct study *study;
    struct tally charges;
    struct location_costs *each;
    struct activities *activities;
    struct search_hint *hints;
    enum delay_stage stage;
    struct round round;
};

static struct location_costs *costs_at(const struct delay_pass *pass, uint32_t location)
{
    return &pass->each[location - pass->study->first_location];
}

/* Each thread's are padded by a cache line. */
static size_t hints_per_thread(const struct study *study)
{
    return study->locations + 64 / sizeof(struct search_hint);
}

static struct search_hint *hint_at(const struct delay_pass *pass, unsigned worker,
                                   uint32_t location)
{
    return &pass->hints[worker * hints_per_thread(pass->study) + location -
                        pass->study->first_location];
}

/* Returns whether the cause waited in the span. */
static inline bool align(const struct delay_pass *pass, unsigned worker,
                         struct wait_comparison *comparison)
{
    const struct model *model = pass->study->model;
    const struct timeline *line = model_timeline(model, comparison->cause);
    const struct wait_state *waits = study_rank_at(pass->study, comparison->cause)->waits.items;
    uint32_t waiter = model->defs.locations.items[comparison->wait.location].rank;
    uint32_t *offset = &hint_at(pass, worker, comparison->cause)->wait;
    if (line->first_wait == line->end_wait)
        return false;
    uint32_t end = gallop(&waits->until, sizeof *waits, line->first_wait, line->end_wait,
                          comparison->until - 1, comparison->index + *offset);
    *offset = end - comparison->index;
    uint32_t first = end - earlier(end - line->first_wait, WAITS_SEARCHED), at = end;
    for (; at > first && waits[at - 1].until > comparison->cost.since; at--) {
        if (model->defs.locations.items[waits[at - 1].cause].rank == waiter) {
            comparison->cost.since = waits[at - 1].until;
            break;
        }
    }
    return at < end;
}

static void fold_charges(void *into, const void *from)
{
    struct delay_row *row = into;
    const struct delay_row *other = from;
    row->direct += other->direct;
    row->indirect += other->indirect;
    row->uncertain += other->uncertain;
    instance_offer(&row->worst, other->worst);
}

/* What a wait hands on is as uncertain as the wait itself. */
static uint64_t uncertain_cost(const struct model *model, const struct wait_comparison *comparison,
                               double share)
{
    const struct instance *wait = &comparison->wait;
    double ticks = uncertain_waiting(model, model->defs.locations.items[wait->location].rank,
                                     comparison->cause, comparison->until, wait->begin, wait->end);
    return ticks ? delay_round(share * ticks *
                               ((double)comparison->ticks + (double)comparison->cost.carried) /
                               (double)(wait->end - wait->begin))
                 : 0;
}

static inline trace_status charge(struct delay_pass *pass, unsigned worker,
                                  const struct wait_comparison *comparison, uint32_t activity,
                                  double share)
{
    uint32_t rank = pass->study->model->defs.locations.items[comparison->cause].rank;
    struct delay_row *row =
        tally_row(&pass->charges, worker,
                  ((uint64_t)rank << ACTIVITY_BITS | activity) << SITE_BITS | comparison->site);
    if (!row)
        return TRACE_NO_MEMORY;
    row->rank = rank;
    row->segment = activity / 2;
    row->in_call = activity % 2;
    row->wait_site = comparison->site;
    fold_charges(
        row, &(struct delay_row){.direct = delay_round(share * (double)comparison->ticks),
                                 .indirect = delay_round(share * (double)comparison->cost.carried),
                                 .worst = comparison->wait});
    if (pass->study->model->clock_error.most)
        row->uncertain += uncertain_cost(pass->study->model, comparison, share);
    return TRACE_OK;
}

/* With nothing to explain a wait, the code that the cause was in at its end is charged. */
static uint32_t last_activity(const struct delay_pass *pass,
                              const struct wait_comparison *comparison, uint32_t hint)
{
    struct walk walk = walk_start(study_rank_at(pass->study, comparison->cause),
                                  model_timeline(pass->study->model, comparison->cause),
                                  comparison->until - 1, comparison->until, hint);
    struct stretch stretch = {0};
    walk_next(&walk, &stretch);
    return stretch.compute ? activity_of(stretch.segment, false)
                           : activity_of(stretch.call_segment, true);
}

/* The cause's side. The thread's activities hold the waiter's, negated. */
static inline trace_status compare_cause(struct delay_pass *pass, unsigned worker,
                                         struct wait_comparison *comparison)
{
    struct activities *excess = &pass->activities[worker];
    uint32_t *offset = &hint_at(pass, worker, comparison->cause)->call,
             hint = comparison->call + *offset;
    uint64_t waiting =
        delay_measure(pass->study, comparison->cause, costs_at(pass, comparison->cause)->totals,
                      comparison->cost.since, comparison->until, 1, &hint, excess);
    *offset = hint - comparison->call;
    uint64_t explained = waiting;
    for (uint32_t i = 0; i < excess->count; i++)
        explained += excess->ticks[excess->touched[i]] > 0 ? excess->ticks[excess->touched[i]] : 0;
    if (pass->stage == STAGE_MEASURE)
        comparison->cost.explained = waiting ? explained : 0;
    else if (explained == 0)
        TRACE_TRY(charge(pass, worker, comparison, last_activity(pass, comparison, hint), 1));
    for (uint32_t i = 0; pass->stage == STAGE_CHARGE && i < excess->count; i++) {
        int64_t ticks = excess->ticks[excess->touched[i]];
        if (ticks > 0)
            TRACE_TRY(charge(pass, worker, comparison, excess->touched[i],
                             (double)ticks / (double)explained));
    }
    activities_clear(excess);
    return TRACE_OK;
}

static trace_status take_comparison(void *context, const void *item)
{
    struct delay_pass *pass = context;
    struct batch *batch = pass->study->batch;
    struct wait_comparison comparison = *(const struct wait_comparison *)item;
    const struct spent *spent = (const void *)((const struct wait_comparison *)item + 1);
    for (size_t i = 0; i < (batch->item_size - sizeof comparison) / sizeof *spent; i++)
        activities_add(pass->activities, spent[i].activity, spent[i].ticks);
    if (pass->stage == STAGE_ALIGN)
        align(pass, 0, &comparison);
    else
        TRACE_TRY(compare_cause(pass, 0, &comparison));
    return pass->stage == STAGE_CHARGE
               ? TRACE_OK
               : batch_send(batch, 0, batch->sender, &comparison, sizeof comparison);
}

static trace_status take_reply(void *context, const void *item)
{
    const struct wait_comparison *comparison = item;
    costs_at(context, comparison->wait.location)->costs[comparison->index] = comparison->cost;
    return TRACE_OK;
}

static trace_status send_comparison(struct delay_pass *pass, unsigned worker,
                                    const struct wait_comparison *comparison, uint32_t rank)
{
    struct activities *own = &pass->activities[worker];
    struct wait_comparison *item =
        batch_write(pass->study->batch, worker, study_owner(pass->study, rank),
                    sizeof *comparison + own->count * sizeof(struct spent));
    if (!item)
        return TRACE_NO_MEMORY;
    *item = *comparison;
    struct spent *spent = (void *)(item + 1);
    for (uint32_t i = 0; i < own->count; i++)
        spent[i] = (struct spent){own->ticks[own->touched[i]], own->touched[i]};
    activities_clear(own);
    return TRACE_OK;
}

/* The waiter's side. With a cause on this member, aligning is part of measuring. */
static inline trace_status compare_waiter(struct delay_pass *pass, unsigned worker,
                                          struct wait_comparison *comparison)
{
    uint32_t cause = pass->study->model->defs.locations.items[comparison->cause].rank,
             waiter = comparison->wait.location;
    bool here = model_owns(pass->study->model, cause);
    if (pass->stage == STAGE_ALIGN)
        return here ? TRACE_OK : send_comparison(pass, worker, comparison, cause);
    if (here && pass->stage == STAGE_MEASURE && !align(pass, worker, comparison))
        return TRACE_OK;
    uint32_t call = comparison->call;
    delay_measure(pass->study, waiter, costs_at(pass, waiter)->totals, comparison->cost.since,
                  comparison->wait.begin, -1, &call, &pass->activities[worker]);
    return here ? compare_cause(pass, worker, comparison)
                : send_comparison(pass, worker, comparison, cause);
}

static trace_status compare_location(struct delay_pass *pass, unsigned worker, uint32_t location)
{
    const struct model *model = pass->study->model;
    const struct rank *rank = study_rank_at(pass->study, location);
    const struct timeline *line = model_timeline(model, location);
    struct wait_cost *costs = costs_at(pass, location)->costs;
    size_t count = line->end_wait - line->first_wait, end = round_end(pass->round, count);
    for (size_t i = round_first(pass->round, count); i < end; i++) {
        const struct wait_state *wait = &rank->waits.items[line->first_wait + i];
        const struct call *call = &rank->calls.items[wait->call];
        struct instance waiting = delay_instance(model, call, wait->until, line, location);
        struct wait_comparison comparison = {waiting, 0,          wait->until, costs[i],
                                             i,       wait->call, wait->cause, NONE};
        if (pass->stage == STAGE_CHARGE) {
            comparison.ticks = delay_ticks(model, call, waiting);
            comparison.site = site_of_line(model, call_site(model, call));
        }
        TRACE_TRY(compare_waiter(pass, worker, &comparison));
        costs[i] = comparison.cost;
    }
    return TRACE_OK;
}

static trace_status compare_rank(void *context, uint32_t rank, unsigned worker)
{
    struct delay_pass *pass = context;
    RANK_EACH_LOCATION (at, &pass->study->model->defs, rank)
        TRACE_TRY(compare_location(pass, worker, at));
    return TRACE_OK;
}

static trace_status run_stage(struct delay_pass *pass, enum delay_stage stage)
{
    const struct model *model = pass->study->model;
    uint64_t waits = 0;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        waits += model_rank(model, rank)->waits.count;
    pass->stage = stage;
    struct round *round = &pass->round;
    for (*round = study_first_round(pass->study, waits); round->index < round->count;
         round->index++) {
        TRACE_TRY(study_each_rank(pass->study, compare_rank, pass));
        TRACE_TRY(batch_deliver(pass->study->batch, take_comparison, pass));
        TRACE_TRY(batch_deliver(pass->study->batch, take_reply, pass));
    }
    return TRACE_OK;
}

static trace_status prepare_rank(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct delay_pass *pass = context;
    RANK_EACH_LOCATION (at, &pass->study->model->defs, rank)
        TRACE_TRY(delay_prepare(pass->study, at, costs_at(pass, at)));
    return TRACE_OK;
}

static trace_status find_delays(struct delay_pass *pass)
{
    struct study *study = pass->study;
    pass->each = study_allocate(study, study->locations, sizeof *pass->each);
    pass->hints =
        study_allocate(study, study->threads * hints_per_thread(study), sizeof *pass->hints);
    pass->activities = activities_create(study);
    if (!pass->each || !pass->hints || !pass->activities)
        return TRACE_NO_MEMORY;
    TRACE_TRY(tally_open(&pass->charges, study));
    TRACE_TRY(study_each_rank(study, prepare_rank, pass));
    if (study->team->size > 1)
        TRACE_TRY(run_stage(pass, STAGE_ALIGN));
    TRACE_TRY(run_stage(pass, STAGE_MEASURE));
    TRACE_TRY(delay_spread(study, pass->each));
    TRACE_TRY(run_stage(pass, STAGE_CHARGE));
    TRACE_TRY(tally_gather(&pass->charges));
    return delay_finish_table(study, pass->each, pass->activities);
}

static trace_status run(struct study *study)
{
    struct delay_pass pass = {study, .charges = TALLY(&study->results->delays, fold_charges)};
    trace_status status = find_delays(&pass);
    for (uint32_t i = 0; pass.each && i < study->locations; i++) {
        free(pass.each[i].costs);
        free(pass.each[i].totals);
    }
    free(pass.each);
    free(pass.hints);
    activities_destroy(study, pass.activities);
    tally_close(&pass.charges);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->delays);
}

const struct analysis delays_analysis = {ANALYSE_DELAYS, ANALYSE_SUMMARY | ANALYSE_WAITS, run,
                                         release};
