#include "trace/analysis/coverage.h"

#include <string.h>

/* As for a finding, what is less than a tenth of the run does not change the picture. */
static const double SLIGHT_PART = 0.1;

/* The scraps between the ranks' pauses are no sample of the program. */
static const double SHORTEST_SECONDS = 0.01;

/* Of the run: by so much, serialization and transfer may be off for want of a call to go by. */
static const double MOST_UNSAMPLED = 0.05;

/* With fewer windows of detail, a whole phase of the program may lie between two. */
enum { FEWEST_WINDOWS = 8 };

enum { ALIVE, STOPPED_ALIVE, STOPPED_UNKNOWN, FINALIZED, ABORTED, COUNTS };

/* "Alive" is for a rank that was last seen running, unrecorded: it may have been in a hang. */
static void count_endings(const struct study *study, uint64_t counts[COUNTS])
{
    const struct model *model = study->model;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        enum rank_end end = model->defs.ranks.items[number].end;
        bool alive =
            rank->ends_unrecorded && (rank->ending == RANK_KILLED || rank->ending == RANK_RUNNING);
        counts[ALIVE] += alive;
        counts[STOPPED_ALIVE] += alive && end == RANK_STOPPED;
        counts[STOPPED_UNKNOWN] += rank->ending == RANK_STOPPED;
        counts[FINALIZED] += end == RANK_FINALIZED;
        counts[ABORTED] += rank->ending == RANK_ABORTED;
    }
    team_reduce(study->team, counts, COUNTS, TEAM_SUM);
}

/* Early versions of the merger said that they lost a block, but not where. */
static bool has_unplaced_loss(const struct model *model, uint64_t finalized)
{
    const char *complete = definitions_property(&model->defs, NONE, PROPERTY_COMPLETE);
    return !model->marks_losses && finalized == model->defs.ranks.count && complete &&
           strcmp(complete, "false") == 0;
}

static void measure_times(const struct model *model, struct results *results)
{
    results->run_ticks = model->end - model->begin;
    results->judged_ticks = model_recorded(model, model->begin, model->end);
    for (size_t i = 0; i < results->ranks.count; i++) {
        const struct rank_row *rank = &results->ranks.items[i];
        results->recorded_ranks += !rank->missing;
        results->recorded_ticks =
            later(results->recorded_ticks, results->run_ticks - rank->unrecorded);
        results->rank_ticks += results->run_ticks - rank->unrecorded;
    }
}

/* The most of the run that any one rank recorded. */
static uint64_t longest_recording(const struct results *results)
{
    uint64_t longest = results->judged_ticks;
    for (size_t i = 0; i < results->ranks.count; i++)
        longest = later(longest, results->ranks.items[i].compute + results->ranks.items[i].mpi);
    return longest;
}

bool coverage_lacks_calls(const struct results *results, uint64_t unsampled)
{
    return unsampled > MOST_UNSAMPLED * results->judged_ticks;
}

static void judge_detail(const struct model *model, struct results *results)
{
    struct coverage *coverage = &results->coverage;
    uint64_t most = 0;
    coverage->detail_share =
        model->is_totalled ? (double)model->detail.ticks / results->judged_ticks : 1;
    coverage->lacks_sample = model->is_totalled && !model->detail.ticks;
    coverage->unsampled_site = NONE;
    ARRAY_EACH (row, results->ranks) {
        if (row->unsampled > most && coverage_lacks_calls(results, row->unsampled)) {
            most = row->unsampled;
            coverage->unsampled_site = row->unsampled_site;
        }
    }
}

bool coverage_has_few_windows(const struct model *model, const struct coverage *coverage)
{
    return model->detail.windows < FEWEST_WINDOWS && coverage->detail_share < 1 - SLIGHT_PART;
}

void coverage_find(const struct study *study)
{
    const struct model *model = study->model;
    struct results *results = study->results;
    struct coverage *coverage = &results->coverage;
    uint64_t counts[COUNTS] = {0};
    count_endings(study, counts);
    if (study->team->member != 0)
        return;
    measure_times(model, results);
    double judged = results->judged_ticks, run = results->run_ticks,
           longest = longest_recording(results);
    /* A pause of all ranks is what the user asked for, and takes nothing from the picture. */
    double wanted = model->flaws[FLAW_LOST] ? run : longest;
    coverage->share = run == 0 ? 1
                      : judged == 0
                          ? 0
                          : judged / wanted * results->recorded_ranks / model->defs.ranks.count;
    coverage->uneven = judged < (1 - SLIGHT_PART) * longest;
    coverage->unplaced_loss = has_unplaced_loss(model, counts[FINALIZED]);
    judge_detail(model, results);
    const gap_array *gaps = &model->unrecorded;
    const struct gap *last = gaps->count ? &gaps->items[gaps->count - 1] : NULL;
    bool ends_in_gap = last && last->end == model->end && model->to >= model->last_event;
    /* An abort explains why the other ranks were killed. */
    bool was_aborted = counts[ABORTED] && !model->defs.is_running;
    /* A stopped journal may stop the heartbeat too, so the gap can be longer than it looks. */
    bool hides_end =
        ends_in_gap && !was_aborted &&
        (counts[STOPPED_ALIVE] || (counts[ALIVE] && last->end - last->begin >= SLIGHT_PART * run));
    if (hides_end)
        coverage->level = COVERAGE_HIDES_END;
    else if (judged < SLIGHT_PART * run &&
             model_seconds(model, results->judged_ticks) < SHORTEST_SECONDS)
        coverage->level = COVERAGE_TOO_LITTLE;
    else if (coverage->share < 1 - SLIGHT_PART || coverage->unplaced_loss ||
             (ends_in_gap && counts[STOPPED_UNKNOWN]))
        coverage->level = COVERAGE_PARTIAL;
}
