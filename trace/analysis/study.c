#include "trace/analysis/study.h"

struct rank_batch {
    rank_job *job;
    void *context;
    uint32_t first_rank;
};

static trace_status run_rank(void *context, size_t index, unsigned worker)
{
    const struct rank_batch *batch = context;
    return batch->job(batch->context, batch->first_rank + index, worker);
}

trace_status study_each_rank(const struct study *study, rank_job *job, void *context)
{
    const struct model *model = study->model;
    struct rank_batch batch = {job, context, model->first_rank};
    return team_agree(study->team, workers_run(study->threads, model->end_rank - model->first_rank,
                                               run_rank, &batch));
}

void *study_allocate(const struct study *study, size_t count, size_t size)
{
    void *memory = array_allocate_aligned(count, size);
    if (team_agree(study->team, memory ? TRACE_OK : trace_no_memory()) == TRACE_OK)
        return memory;
    free(memory);
    return NULL;
}
