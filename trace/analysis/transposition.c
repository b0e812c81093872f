#include "trace/analysis/transposition.h"

#include "trace/base/workers.h"

enum { FEW_CHANNELS = 16 };   /* of a rank, on average */
enum { BYTES_PER_END = 256 }; /* that a block touches, at most */

struct block_jobs {
    const struct transposition *transposition;
    struct transposed_work work;
};

struct traffic_size transposition_measure(const struct study *study, bool epochs)
{
    const struct model *model = study->model;
    struct traffic_size size = {0};
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        const struct traffic *traffic = epochs ? &rank->epochs : &rank->messages;
        size.channels += traffic->channels.count;
        size.ends += traffic->ends.count;
    }
    size.has_many_peers =
        size.channels > (uint64_t)FEW_CHANNELS * (model->end_rank - model->first_rank);
    return size;
}

bool transposition_plan(struct transposition *transposition, const struct study *study,
                        struct traffic_size size)
{
    *transposition = (struct transposition){.study = study};
    if (study->team->size > 1 || !size.has_many_peers)
        return false;
    uint32_t ranks = study->model->end_rank;
    uint64_t at_once = study_items_at_once(study, BYTES_PER_END) / study->threads;
    uint32_t fitting = earlier(ranks, at_once / (later(size.ends, size.channels) / ranks));
    if (fitting == 0)
        return false;
    transposition->ranks_per_block = fitting;
    transposition->blocks = (ranks + fitting - 1) / fitting;
    return true;
}

static trace_status visit_block(const struct block_jobs *jobs, size_t block, rank_job *job,
                                unsigned worker)
{
    const struct transposition *transposition = jobs->transposition;
    uint32_t first = block * transposition->ranks_per_block;
    uint32_t end =
        earlier(first + transposition->ranks_per_block, transposition->study->model->end_rank);
    for (uint32_t rank = first; job && rank < end; rank++)
        TRACE_TRY(job(jobs->work.context, rank, worker));
    return TRACE_OK;
}

static trace_status handle_block(void *context, size_t block, unsigned worker)
{
    const struct block_jobs *jobs = context;
    const struct transposition *transposition = jobs->transposition;
    TRACE_TRY(visit_block(jobs, block, jobs->work.prepare, worker));
    for (size_t sender = 0; sender < transposition->study->threads; sender++) {
        byte_array *items = &transposition->items[sender * transposition->blocks + block];
        for (size_t at = 0; at < items->count; at += transposition->item_size)
            TRACE_TRY(jobs->work.handle(jobs->work.context, items->items + at));
        array_free(items);
    }
    return visit_block(jobs, block, jobs->work.finish, worker);
}

trace_status transposition_run(struct transposition *transposition, struct transposed_work work)
{
    const struct study *study = transposition->study;
    size_t count = (size_t)study->threads * transposition->blocks;
    transposition->item_size = work.item_size;
    if (!(transposition->items = array_allocate_aligned(count, sizeof *transposition->items)))
        return trace_no_memory();
    trace_status status = study_each_rank(study, work.send, work.context);
    if (status == TRACE_OK)
        status = workers_run(study->threads, transposition->blocks, handle_block,
                             &(struct block_jobs){transposition, work});
    for (size_t i = 0; i < count; i++)
        array_free(&transposition->items[i]);
    free(transposition->items);
    transposition->items = NULL;
    return status;
}
