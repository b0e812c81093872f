#include "trace/read/extrapolation.h"

#include "trace/model/operation.h"
#include "trace/model/scaling.h"

struct extrapolation {
    const struct model *model;
    uint32_t rank;
    double *fits; /* by thread: its totalled calls, over those that the weights give */
};

static double fit_of_calls(const struct model *model, const struct rank *rank,
                           const struct timeline *line)
{
    double found = 0;
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        if (call_region(model, call)->kind == REGION_MPI)
            found +=
                (double)model_further(model, call->enter, call->enter + 1) * call_count(rank, i);
    }
    return found ? line->totals.calls / found : 0;
}

/* How many totalled calls one stands for. It is rounded up or down, so that sums come out right. */
static uint64_t further_copies(const struct model *model, const struct call *call, double fit)
{
    return fit * model_further(model, call->enter, call->enter + 1) +
           0x1p-64 * hash_combine(call->enter, call->leave);
}

static trace_status add_calls(const struct model *model, const struct rank *rank,
                              struct timeline *line, double fit)
{
    struct thread_totals *totals = &line->totals;
    uint64_t since = rank->begin;
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        uint64_t copies = further_copies(model, call, fit),
                 ticks = model_further(model, call->enter, call->leave),
                 before = model_further(model, since, call->enter);
        since = call->leave;
        if (call_region(model, call)->kind != REGION_MPI || !(copies | ticks | before))
            continue;
        bool waits_for_io = map_get(&rank->io_waits, i) != MAP_ABSENT;
        TRACE_TRY(array_push(&totals->pairs, (struct pair_total){call->pair, copies, before}));
        TRACE_TRY(
            array_push(&totals->sites,
                       (struct site_total){call_site(model, call), copies * call_count(rank, i),
                                           ticks, .polling = call->idle_poll ? ticks : 0,
                                           .io_wait = waits_for_io ? ticks : 0}));
    }
    return TRACE_OK;
}

static trace_status add_to_kind(const struct model *model, const struct rank *rank,
                                struct thread_totals *totals, struct operation operation,
                                uint64_t copies)
{
    uint64_t bytes = operation_bytes(rank, operation);
    if (operation.kind == OPERATION_MESSAGE) {
        const struct channel *channel =
            &rank->messages.channels.items[rank->messages.ends.items[operation.index].channel];
        if (!channel->sends)
            return TRACE_OK;
        TRACE_TRY(
            array_push(&totals->peers, (struct send_total){channel->peer, copies, copies * bytes}));
        return array_push(&totals->sizes,
                          (struct send_total){size_class(bytes), copies, copies * bytes});
    }
    if (operation.kind == OPERATION_COLLECTIVE) {
        const struct collective *one = &rank->collectives.items[operation.index];
        uint32_t site = call_site(model, &rank->calls.items[operation.call]);
        return array_push(&totals->collectives,
                          (struct collective_total){model->sites.items[site].region, one->comm,
                                                    one->operation, copies, copies * one->sent,
                                                    copies * one->received});
    }
    if (operation.kind == OPERATION_ONE_SIDED) {
        const struct one_sided *one = &rank->one_sided.items[operation.index];
        return array_push(&totals->accesses,
                          (struct access_total){one->target, one->kind, copies, copies * one->sent,
                                                copies * one->received});
    }
    const struct io_operation *one = &rank->io.items[operation.index];
    return array_push(&totals->transfers,
                      (struct transfer_total){one->file, one->kind, copies, copies * bytes,
                                              model_further(model, one->begin, one->end)});
}

static trace_status add_operation(void *context, const struct rank *rank,
                                  struct operation operation)
{
    const struct extrapolation *job = context;
    const struct model *model = job->model;
    const struct call *call = &rank->calls.items[operation.call];
    struct timeline *line = model_timeline(model, call_location(model, job->rank, operation.call));
    struct thread_totals *totals = &line->totals;
    uint64_t copies = further_copies(model, call, job->fits[line - rank->timelines]),
             bytes = operation_bytes(rank, operation);
    struct site_total *site = thread_totals_of_site(totals, call_site(model, call));
    if (!copies || !site)
        return TRACE_OK;
    site->bytes += copies * bytes;
    site->tiny_messages += operation.kind == OPERATION_MESSAGE && bytes < TINY_BELOW ? copies : 0;
    return add_to_kind(model, rank, totals, operation, copies);
}

static trace_status add_file_calls(const struct model *model, struct timeline *line)
{
    ARRAY_EACH (kept, line->file_calls) {
        struct file_call call = *kept;
        uint64_t length = later(call.end - call.begin, 1),
                 further = model_further(model, call.begin, call.begin + length);
        call.count = scale_figure(call.count, further, length);
        call.bytes = scale_figure(call.bytes, further, length);
        call.ticks = scale_figure(call.ticks, further, length);
        call.format_ticks = scale_figure(call.format_ticks, further, length);
        TRACE_TRY(further ? array_push(&line->totals.file_calls, call) : TRACE_OK);
    }
    return TRACE_OK;
}

static void fit_times(const struct model *model, struct thread_totals *totals)
{
    struct stretch_time known = thread_totals_between(totals, model->from, model->to), found = {0};
    ARRAY_EACH (site, totals->sites)
        found.mpi += site->ticks;
    ARRAY_EACH (pair, totals->pairs)
        found.compute += pair->ticks;
    ARRAY_EACH (site, totals->sites) {
        site->ticks = scale_figure(site->ticks, known.mpi, found.mpi);
        site->polling = scale_figure(site->polling, known.mpi, found.mpi);
        site->io_wait = scale_figure(site->io_wait, known.mpi, found.mpi);
    }
    ARRAY_EACH (pair, totals->pairs)
        pair->ticks = scale_figure(pair->ticks, known.compute, found.compute);
}

static trace_status make_rows(struct extrapolation *job)
{
    const struct model *model = job->model;
    uint32_t number = job->rank;
    const struct rank *rank = model_rank(model, number);
    RANK_EACH_LOCATION (at, &model->defs, number) {
        struct timeline *line = model_timeline(model, at);
        thread_totals_clear_rows(&line->totals);
        double fit = job->fits[line - rank->timelines] = fit_of_calls(model, rank, line);
        TRACE_TRY(add_calls(model, rank, line, fit));
        TRACE_TRY(add_file_calls(model, line));
        thread_totals_join_sites(&line->totals);
        fit_times(model, &line->totals);
    }
    return rank_visit_operations(rank, add_operation, job);
}

trace_status extrapolation_make_rows(const struct model *model, uint32_t rank)
{
    struct extrapolation job = {model, rank, NULL};
    TRACE_TRY(allocate_items(job.fits, model->defs.ranks.items[rank].locations));
    trace_status status = make_rows(&job);
    free(job.fits);
    return status;
}
