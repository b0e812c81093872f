#include "trace/analysis/study.h"

#include "trace/base/spill/spill.h"

enum { ITEMS_PER_ROUND = 1 << 15, ITEMS_PER_LOCATION = 64 };

/* What an item of a round touches, at most. In a team, more is on the heap while it travels. */
enum { BYTES_PER_ITEM = 256, GROWTH_IN_TEAM = 8 };

struct rank_jobs {
    rank_job *job;
    void *context;
    uint32_t first_rank;
};

static trace_status run_rank(void *context, size_t index, unsigned worker)
{
    const struct rank_jobs *jobs = context;
    return jobs->job(jobs->context, jobs->first_rank + index, worker);
}

trace_status study_each_rank(const struct study *study, rank_job *job, void *context)
{
    const struct model *model = study->model;
    struct rank_jobs jobs = {job, context, model->first_rank};
    return team_agree(study->team, workers_run(study->threads, model->end_rank - model->first_rank,
                                               run_rank, &jobs));
}

uint64_t study_items_at_once(const struct study *study, size_t item_bytes)
{
    uint64_t bytes = spill_working_set();
    team_reduce(study->team, &bytes, 1, TEAM_MAX);
    return bytes / item_bytes / (study->team->size > 1 ? GROWTH_IN_TEAM : 1);
}

struct round study_first_round(const struct study *study, uint64_t items)
{
    uint64_t least = later(ITEMS_PER_ROUND, ITEMS_PER_LOCATION * study->locations);
    struct round round = {0, 1 + items / later(least, study_items_at_once(study, BYTES_PER_ITEM))};
    team_reduce(study->team, &round.count, 1, TEAM_MAX);
    return round;
}

void *study_allocate(const struct study *study, size_t count, size_t size)
{
    void *memory = spill_allocate_aligned(count, size);
    if (team_agree(study->team, memory ? TRACE_OK : trace_no_memory()) == TRACE_OK)
        return memory;
    free(memory);
    return NULL;
}
