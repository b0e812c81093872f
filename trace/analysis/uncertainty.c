#include "trace/analysis/uncertainty.h"

#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

static inline void keep_longer(float *kept, uint64_t ticks)
{
    float offered = (int64_t)earlier(ticks, INT64_MAX / 8);
    *kept = *kept > offered ? *kept : offered;
}

/* The failed polls or the probe before a call may have done its waiting. */
static void note_earlier_calls(const struct model *model, const struct call *calls,
                               struct possible_wait *possible, uint32_t index,
                               struct partner partner)
{
    for (; index > 0; index--) {
        const struct call *call = &calls[index - 1];
        if (call->leave <= partner.came || call->leave > calls[index].enter ||
            !(call->idle_poll || call_region(model, call)->group == GROUP_PROBE))
            return;
        keep_longer(&possible[index - 1].any,
                    overlap(call->enter, call->leave, 0, partner.came + partner.error));
    }
}

void uncertainty_note(const struct study *study, uint32_t rank, uint32_t index,
                      struct partner partner)
{
    const struct call *calls = model_rank(study->model, rank)->calls.items, *call = &calls[index];
    struct rank_matches *own = matches_of(study, rank);
    if (partner.came > call->leave + partner.error)
        return;
    if (partner.came < call->enter)
        note_earlier_calls(study->model, calls, own->possible, index, partner);
    uint64_t ticks = overlap(call->enter, call->leave, 0, partner.came + partner.error);
    if (ticks == 0)
        return;
    struct possible_wait *possible = &own->possible[index];
    keep_longer(&possible->any, ticks);
    if (partner.receives)
        keep_longer(&possible->for_receiver, ticks);
    if (!partner.replayed)
        keep_longer(&possible->unreplayed, ticks);
    else if (partner.has_rivals)
        keep_longer(&possible->unreplayed,
                    overlap(call->enter, call->leave, partner.came, partner.came + partner.error));
    /* If the partner seems to come just too late, a small error hides a wait of any length. */
    if (!partner.replayed && partner.came >= call->leave)
        own->overhang += model_copies(study->model, call->enter) *
                         (ticks - earlier(ticks, partner.came - call->leave));
}

struct uncertainty_tallies {
    struct tally ranks, sites;
};

static void fold_rows(void *into, const void *from)
{
    struct uncertainty_row *row = into;
    const struct uncertainty_row *other = from;
    row->index = other->index;
    row->uncertain += other->uncertain;
    row->hidden += other->hidden;
    row->hidden_in_sends += other->hidden_in_sends;
    row->displaced += other->displaced;
}

/* A shift ends a call this soon after its partner came, which no network does. */
enum { SHIFTED_TICKS = 1 };

static struct uncertainty_row row_of_call(const struct model *model, uint32_t number,
                                          const struct call *call, struct possible_wait possible)
{
    const struct rank *rank = model_rank(model, number);
    uint64_t waiting = call_waiting(rank, call), ready = call->enter + waiting;
    struct uncertainty_row row = {.index = site_of_line(model, call_site(model, call))};
    if (call->wait != NONE) {
        const struct wait_state *wait = &rank->waits.items[call->wait];
        row.uncertain =
            uncertain_waiting(model, number, wait->cause, wait->until, call->enter, ready);
        if (call->leave - ready <= SHIFTED_TICKS && wait->until <= call->leave)
            row.displaced = earlier(waiting, model->clock_error.shift);
    }
    row.hidden = overlap(ready, call->leave, 0, call->enter + (uint64_t)possible.any);
    /* A late receiver counts only in a call that waits for nothing else. */
    if (call->pattern == PATTERN_LATE_RECEIVER)
        row.hidden_in_sends =
            overlap(ready, call->leave, 0, call->enter + (uint64_t)possible.for_receiver);
    else if (row.uncertain == waiting)
        row.hidden_in_sends = earlier(possible.for_receiver, call->leave - call->enter);
    return row;
}

static void scale_row(const struct model *model, uint32_t number, uint32_t index,
                      struct uncertainty_row *row)
{
    const struct rank *rank = model_rank(model, number);
    const struct call *call = &rank->calls.items[index];
    const struct timeline *line = model_timeline(model, call_location(model, number, index));
    uint64_t ticks = call->leave - call->enter,
             scaled = call_scale(model, rank, line, call, ticks).all;
    uint64_t *figures[] = {&row->uncertain, &row->hidden, &row->hidden_in_sends, &row->displaced};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *figures[i] = scale_figure(*figures[i], scaled, ticks);
}

/* A call may be the cause of a wait on every rank, so each rank can have all of the total error. */
static void limit_row(struct uncertainty_row *row, const struct clock_error *error,
                      uint64_t overhang)
{
    uint64_t total = error->total;
    row->displaced = earlier(row->displaced, earlier(total, error->all_shifts));
    row->uncertain = earlier(row->uncertain, total);
    row->hidden = earlier(row->hidden, total + overhang);
    row->hidden_in_sends = earlier(row->hidden_in_sends, total + overhang);
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct uncertainty_tallies *tallies = context;
    const struct study *study = tallies->ranks.study;
    const struct model *model = study->model;
    const struct rank *rank = model_rank(model, number);
    const struct timeline *leader = rank_leader(rank);
    const struct rank_matches *own = matches_of(study, number);
    struct uncertainty_row of_leader = {0}, of_threads = {0};
    for (uint32_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.items[i];
        if ((call->wait == NONE && own->possible[i].any == 0) || call->enter < rank->begin ||
            call->leave > rank->end)
            continue;
        struct uncertainty_row row = row_of_call(model, number, call, own->possible[i]);
        own->possible[i].unreplayed += (float)(int64_t)row.displaced;
        if (model->is_totalled)
            scale_row(model, number, i, &row);
        struct uncertainty_row *of_site = tally_row(&tallies->sites, worker, row.index);
        if (!of_site)
            return TRACE_NO_MEMORY;
        fold_rows(of_site, &row);
        fold_rows(&of_threads, &row);
        if (i >= leader->first_call && i < leader->end_call)
            fold_rows(&of_leader, &row);
    }
    limit_row(&of_leader, &model->clock_error, own->overhang);
    limit_row(&of_threads, &model->clock_error, own->overhang);
    of_leader.index = number;
    of_threads.index = NONE;
    TRACE_TRY(tally_add(&tallies->ranks, worker, number, &of_leader));
    return tally_add(&tallies->sites, worker, NONE, &of_threads);
}

static void limit_waits(struct wait_row *rows, size_t count, const struct uncertainty *found)
{
    for (struct wait_row *row = rows; row < rows + count; row++)
        row->uncertain =
            earlier(row->uncertain, row->rank == NONE ? found->of_threads.uncertain
                                                      : found->ranks.items[row->rank].uncertain);
}

/* The last row by site is of all sites together. */
static void sum_up(const struct model *model, struct results *results)
{
    struct uncertainty *found = &results->uncertainty;
    found->of_threads = found->sites.items[--found->sites.count];
    for (size_t i = 0; i < found->sites.count; i++) {
        struct uncertainty_row *row = &found->sites.items[i];
        row->uncertain = earlier(row->uncertain, found->of_threads.uncertain);
        row->hidden = earlier(row->hidden, found->of_threads.hidden);
    }
    uint64_t slight = model_judged(model, model->begin, model->end) / SLIGHT_PARTS_OF_RUN;
    found->noticeable = clock_error_of_spans(&model->clock_error, 1) > slight;
    for (size_t i = 0; i < found->ranks.count; i++) {
        const struct uncertainty_row *row = &found->ranks.items[i];
        fold_rows(&found->of_ranks, row);
        found->noticeable |= later(later(row->uncertain, row->hidden), row->displaced) > slight;
    }
    limit_waits(results->waits_by_rank.items, results->waits_by_rank.count, found);
    limit_waits(results->waits_by_site.items, results->waits_by_site.count, found);
    limit_waits(results->waits_by_pattern.items, results->waits_by_pattern.count, found);
}

static trace_status run(struct study *study)
{
    if (!study->model->clock_error.most)
        return TRACE_OK;
    struct uncertainty *found = &study->results->uncertainty;
    struct uncertainty_tallies tallies = {TALLY(&found->ranks, fold_rows),
                                          TALLY(&found->sites, fold_rows)};
    TRACE_TRY(tally_fill(study, measure_rank, &tallies, &tallies.ranks, &tallies.sites));
    if (study->team->member == 0)
        sum_up(study->model, study->results);
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->uncertainty.ranks);
    array_free(&results->uncertainty.sites);
}

const struct analysis uncertainty_analysis = {ANALYSE_WAITS, 0, run, release};
