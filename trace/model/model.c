#include "trace/model/model.h"

#include <math.h>

#include "trace/base/order.h"
#include "trace/rules/collectives.h"

const char *pattern_name(enum pattern pattern)
{
    static const char *const names[PATTERN_COUNT] = {
        [PATTERN_NONE] = "none",
        [PATTERN_LATE_SENDER] = "late_sender",
        [PATTERN_LATE_RECEIVER] = "late_receiver",
        [PATTERN_WAIT_AT_BARRIER] = "wait_at_barrier",
        [PATTERN_WAIT_AT_NXN] = "wait_at_nxn",
        [PATTERN_LATE_BROADCAST] = "late_broadcast",
        [PATTERN_EARLY_REDUCE] = "early_reduce",
        [PATTERN_EARLY_SCAN] = "early_scan",
        [PATTERN_WAIT_AT_CREATE] = "wait_at_create",
        [PATTERN_WAIT_AT_FREE] = "wait_at_free",
        [PATTERN_WAIT_AT_FENCE] = "wait_at_fence",
        [PATTERN_LATE_POST] = "late_post",
        [PATTERN_EARLY_WAIT] = "early_wait",
        [PATTERN_WAIT_AT_ALLTOALLV] = "wait_at_alltoallv",
        [PATTERN_WAIT_AT_COMM_CREATE] = "wait_at_comm_create",
        [PATTERN_WAIT_AT_NEIGHBOURHOOD] = "wait_at_neighbourhood",
        [PATTERN_WAIT_AT_NONBLOCKING] = "wait_at_nonblocking",
        [PATTERN_WAIT_IN_PROBE] = "wait_in_probe",
        [PATTERN_WAIT_IN_POLLING] = "wait_in_polling",
        [PATTERN_WRONG_ORDER] = "wrong_order",
        [PATTERN_WAIT_AT_FILE] = "wait_at_file",
        [PATTERN_NEVER_RETURNED] = "never_returned",
    };
    return names[pattern];
}

uint64_t call_count(const struct rank *rank, uint32_t call)
{
    if (!rank->calls.items[call].folded)
        return !rank->calls.items[call].continued;
    const struct fold *fold =
        bsearch(&call, rank->folds.items, rank->folds.count, sizeof *fold, compare_indexes);
    return fold->count;
}

uint32_t call_location(const struct model *model, uint32_t rank, uint32_t call)
{
    const struct process *process = &model->defs.ranks.items[rank];
    const struct timeline *lines = model_rank(model, rank)->timelines;
    uint32_t low = 0;
    for (uint32_t high = process->locations - 1; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (call < lines[middle].end_call)
            high = middle;
        else
            low = middle + 1;
    }
    return process->first_location + low;
}

trace_status rank_number_collectives(struct rank *rank)
{
    struct map counts = {0};
    trace_status status = allocate_items(rank->collective_numbers, rank->collectives.count);
    for (size_t i = 0; i < rank->collectives.count && status == TRACE_OK; i++) {
        uint64_t number = 0;
        status = collective_take_number(&counts, rank->collectives.items[i].comm, &number);
        rank->collective_numbers[i] = number;
    }
    map_free(&counts);
    return status;
}

static void traffic_free(struct traffic *traffic)
{
    array_free(&traffic->channels);
    array_free(&traffic->ends);
    map_free(&traffic->last_sends);
    map_free(&traffic->next_receives);
    array_free(&traffic->late_receipts);
}

double reading_value(const struct model *model, const struct reading *reading)
{
    const struct metric *metric = &model->defs.metrics.items[reading->metric];
    double value = metric->type == METRIC_REAL     ? reading->real_value
                   : metric->type == METRIC_SIGNED ? (double)reading->signed_value
                                                   : (double)reading->unsigned_value;
    return metric->exponent ? value * pow(metric->binary ? 2 : 10, metric->exponent) : value;
}

void rank_free(struct rank *rank, uint32_t timelines)
{
    for (uint32_t i = 0; rank->timelines && i < timelines; i++) {
        array_free(&rank->timelines[i].visits);
        array_free(&rank->timelines[i].stream_losses);
        array_free(&rank->timelines[i].device_details);
        array_free(&rank->timelines[i].file_calls);
        array_free(&rank->timelines[i].spans);
        array_free(&rank->timelines[i].mixes);
        array_free(&rank->timelines[i].samples);
        array_free(&rank->timelines[i].latest_samples);
        array_free(&rank->timelines[i].readings);
        array_free(&rank->timelines[i].readings_before);
        array_free(&rank->timelines[i].readings_after);
        array_free(&rank->timelines[i].usage);
        map_free(&rank->timelines[i].steps_before);
        thread_totals_free(&rank->timelines[i].totals);
    }
    free(rank->timelines);
    array_free(&rank->calls);
    array_free(&rank->folds);
    array_free(&rank->waits);
    traffic_free(&rank->messages);
    free(rank->far_ends);
    traffic_free(&rank->epochs);
    array_free(&rank->collectives);
    free(rank->collective_numbers);
    map_free(&rank->collectives_before);
    map_free(&rank->collectives_after);
    map_free(&rank->collectives_ahead);
    array_free(&rank->unreceived);
    map_free(&rank->open_handles);
    array_free(&rank->one_sided);
    array_free(&rank->forks);
    array_free(&rank->totals);
    array_free(&rank->totalled_members);
    array_free(&rank->io);
    map_free(&rank->io_waits);
    array_free(&rank->pending);
    *rank = (struct rank){0};
}

void model_free(struct model *model)
{
    for (uint32_t rank = model->first_rank; model->ranks && rank < model->end_rank; rank++)
        rank_free(model_rank(model, rank), model->defs.ranks.items[rank].locations);
    free(model->ranks);
    free(model->anchor);
    free(model->unrecorded_until);
    array_free(&model->gaps);
    array_free(&model->unrecorded);
    array_free(&model->detail.spans);
    array_free(&model->sites);
    array_free(&model->lines);
    array_free(&model->pairs);
    array_free(&model->segments);
    definitions_free(&model->defs);
    *model = (struct model){0};
}
