/* The computation in each segment, and how it is spread over the ranks. */
#include "trace/analysis/activity.h"
#include "trace/analysis/tally.h"

struct segment_tallies {
    struct tally tally;
    struct activities *activities;
};

static void fold_segments(void *into, const void *from)
{
    struct segment_row *row = into;
    const struct segment_row *other = from;
    row->segment = other->segment;
    row->visits += other->visits;
    spread_fold(&row->ticks, other->ticks);
}

/* The activity of a segment's call is borrowed to count the segment's visits. */
static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct segment_tallies *tallies = context;
    struct activities *activities = &tallies->activities[worker];
    const struct rank *rank = model_rank(tallies->tally.study->model, number);
    struct walk walk = walk_start(rank, rank_leader(rank), rank->begin, rank->end, 0);
    for (struct stretch stretch; walk_next(&walk, &stretch);) {
        activities_add(activities, activity_of(stretch.segment, false), stretch.compute);
        activities_add(activities, activity_of(stretch.segment, true), 1);
    }
    ARRAY_EACH (total, rank_leader(rank)->totals.pairs) {
        uint32_t segment = rank->pairs[total->pair].segment;
        activities_add(activities, activity_of(segment, false), total->ticks);
        activities_add(activities, activity_of(segment, true), total->visits);
    }
    for (uint32_t i = 0; i < activities->count; i += 2) {
        uint32_t segment = activities->touched[i] / 2;
        const int64_t *sums = &activities->ticks[activity_of(segment, false)];
        if (sums[0] == 0 || segment_is_totalled(tallies->tally.study->model, segment))
            continue;
        TRACE_TRY(tally_add(&tallies->tally, worker, segment,
                            &(struct segment_row){segment, sums[1], spread_of(number, sums[0])}));
    }
    activities_clear(activities);
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct segment_tallies tallies = {TALLY(&study->results->segments, fold_segments),
                                      activities_create(study)};
    if (!tallies.activities)
        return TRACE_NO_MEMORY;
    trace_status status = tally_fill(study, summarise_rank, &tallies, &tallies.tally);
    activities_destroy(study, tallies.activities);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->segments);
}

const struct analysis segments_analysis = {ANALYSE_SUMMARY, 0, run, release};
