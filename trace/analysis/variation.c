#include "trace/analysis/variation.h"

#include "trace/analysis/tally.h"
#include "trace/base/keyed_array.h"
#include "trace/model/scaling.h"

/* A visit is slow if it takes one part in so many more than the mean. */
enum { SLOW_PARTS = 16 };

/* An operating system's interruptions last for a time slice or two at most. */
static const double LONGEST_INTERRUPTION = 0.01;

/* One thread's visits to a pair of sites. */
struct pair_history {
    uint32_t pair;
    uint64_t visits, slow_visits; /* since the last totalled stretch, each counted once */
    uint32_t stretch;             /* the call that stands for that */
    uint64_t last_slow, interval; /* the number of that visit, and its distance to the one before */
    struct variation_row row;
};

typedef KEYED_ARRAY(struct pair_history) history_array;

struct variation_pass {
    struct tally tally;
    uint64_t *ticks, *visits; /* by pair; in the second pass the first holds the means */
    bool has_means;
};

static void fold_variation(void *into, const void *from)
{
    struct variation_row *row = into;
    const struct variation_row *other = from;
    row->segment = other->segment;
    row->visits += other->visits;
    row->ticks += other->ticks;
    row->slow_visits += other->slow_visits;
    row->slow_ticks += other->slow_ticks;
    row->excess += other->excess;
    row->long_excess += other->long_excess;
    row->regular_excess += other->regular_excess;
    row->irregular_excess += other->irregular_excess;
    row->repeated_excess += other->repeated_excess;
}

static void note_slow_visit(const struct model *model, struct pair_history *history, uint64_t ticks,
                            uint64_t mean, uint64_t copies)
{
    struct variation_row *row = &history->row;
    uint64_t excess = copies * (ticks - mean), interval = history->visits - history->last_slow;
    row->excess += excess;
    if (model_seconds(model, ticks - mean) >= LONGEST_INTERRUPTION)
        row->long_excess += excess;
    if (history->slow_visits++ >= 2)
        *(interval == history->interval ? &row->regular_excess : &row->irregular_excess) += excess;
    if (history->slow_visits > 1 && interval == 1)
        row->repeated_excess += excess;
    row->slow_visits += copies;
    row->slow_ticks += copies * ticks;
    history->last_slow = history->visits;
    history->interval = interval;
}

/* Inlined, so that a run without gaps gets a short loop for each pass. */
static inline __attribute__((always_inline)) trace_status
follow_visits(const struct variation_pass *pass, const struct rank *rank,
              const struct timeline *line, history_array *histories, bool has_gaps, bool has_means)
{
    const struct model *model = pass->tally.study->model;
    for (uint32_t i = line->first_call + 1, end = line->end_call, stretch = 0; i < end; i++) {
        const struct call *call = &rank->calls.items[i];
        stretch = has_gaps && call_is_totalled(model, call) ? i : stretch;
        if (has_gaps ? !visit_is_whole(model, rank, call[-1].leave, call)
                     : call[-1].leave < rank->begin || call->enter > rank->end)
            continue;
        struct pair_history *history;
        TRY_KEYED_ITEM(history, histories, call->pair,
                       (struct pair_history){call->pair, .row.segment = call_segment(model, call)});
        uint64_t ticks = call->enter - call[-1].leave;
        uint64_t copies = has_gaps ? model_copies(model, call[-1].leave) : 1;
        if (has_gaps && history->stretch != stretch) {
            history->slow_visits = 0;
            history->stretch = stretch;
        }
        history->visits++;
        history->row.visits += copies;
        history->row.ticks += copies * ticks;
        uint64_t mean = has_means ? pass->ticks[call->pair] : ticks;
        if (has_means && ticks > mean + mean / SLOW_PARTS)
            note_slow_visit(model, history, ticks, mean, copies);
    }
    return TRACE_OK;
}

static trace_status add_history(struct variation_pass *pass, unsigned worker,
                                const struct pair_history *history)
{
    if (pass->has_means) {
        struct variation_row row = history->row;
        /* A thread that is nearly always slow there has other work, and no hot spot. */
        if (4 * row.slow_visits > 3 * row.visits)
            row.repeated_excess = 0;
        return tally_add(&pass->tally, worker, row.segment, &row);
    }
    __atomic_fetch_add(&pass->ticks[history->pair], history->row.ticks, __ATOMIC_RELAXED);
    __atomic_fetch_add(&pass->visits[history->pair], history->row.visits, __ATOMIC_RELAXED);
    return TRACE_OK;
}

static trace_status visit_rank(void *context, uint32_t number, unsigned worker)
{
    struct variation_pass *pass = context;
    const struct model *model = pass->tally.study->model;
    RANK_EACH_LOCATION (location, &model->defs, number) {
        history_array histories = {0};
        const struct rank *rank = model_rank(model, number);
        const struct timeline *line = model_timeline(model, location);
        trace_status status =
            model->gaps.count || model->is_totalled
                ? follow_visits(pass, rank, line, &histories, true, pass->has_means)
            : pass->has_means ? follow_visits(pass, rank, line, &histories, false, true)
                              : follow_visits(pass, rank, line, &histories, false, false);
        for (size_t i = 0; i < histories.count && status == TRACE_OK; i++)
            status = add_history(pass, worker, &histories.items[i]);
        keyed_free(&histories);
        TRACE_TRY(status);
    }
    return TRACE_OK;
}

trace_status variation_measure(const struct study *study, uint64_t **means)
{
    size_t pairs = study->model->pairs.count;
    if (!(*means = study_allocate(study, 2 * pairs, sizeof **means)))
        return TRACE_NO_MEMORY;
    struct variation_pass pass = {TALLY(&study->results->variation.segments, fold_variation),
                                  *means, *means + pairs, false};
    pass.tally.study = study;
    TRACE_TRY(study_each_rank(study, visit_rank, &pass));
    team_reduce(study->team, *means, 2 * pairs, TEAM_SUM);
    for (size_t i = 0; i < pairs; i++)
        pass.ticks[i] /= later(pass.visits[i], 1);
    pass.has_means = true;
    return tally_fill(study, visit_rank, &pass, &pass.tally);
}
