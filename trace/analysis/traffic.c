/* Who sends how much to whom: messages, their sizes, collectives and one-sided accesses. */
#include <otf2/OTF2_Events.h>

#include "trace/analysis/tally.h"
#include "trace/rules/collectives.h"

struct traffic_tallies {
    struct tally matrix;
    struct volume (*sizes)[SIZE_BINS]; /* for each thread */
};

static void add_volume(struct volume *volume, uint64_t messages, uint64_t bytes)
{
    volume->messages += messages;
    volume->bytes += bytes;
}

static trace_status count_totalled_sends(struct traffic_tallies *tallies, uint32_t rank,
                                         unsigned worker, const struct thread_totals *totals)
{
    ARRAY_EACH (sends, totals->peers) {
        if (sends->key == NONE)
            continue;
        struct matrix_row *row = tally_row(&tallies->matrix, worker, tally_key(rank, sends->key));
        if (!row)
            return TRACE_NO_MEMORY;
        *row = (struct matrix_row){rank, sends->key, row->messages + sends->messages,
                                   row->bytes + sends->bytes};
    }
    ARRAY_EACH (sends, totals->sizes)
        add_volume(&tallies->sizes[worker][earlier(sends->key, SIZE_BINS - 1)], sends->messages,
                   sends->bytes);
    return TRACE_OK;
}

static trace_status count_messages(void *context, uint32_t rank, unsigned worker)
{
    struct traffic_tallies *tallies = context;
    const struct model *model = tallies->matrix.study->model;
    const struct traffic *traffic = &model_rank(model, rank)->messages;
    RANK_EACH_LOCATION (at, &model->defs, rank)
        TRACE_TRY(count_totalled_sends(tallies, rank, worker, &model_timeline(model, at)->totals));
    for (size_t i = 0; i < traffic->ends.count; i++) {
        const struct message_end *end = &traffic->ends.items[i];
        const struct channel *channel = &traffic->channels.items[end->channel];
        if (!channel->sends || end->post == NONE)
            continue;
        struct matrix_row *row =
            tally_row(&tallies->matrix, worker, tally_key(rank, channel->peer));
        if (!row)
            return TRACE_NO_MEMORY;
        uint64_t bytes = end->bytes;
        *row = (struct matrix_row){rank, channel->peer, row->messages + 1, row->bytes + bytes};
        add_volume(&tallies->sizes[worker][size_class(bytes)], 1, bytes);
    }
    return TRACE_OK;
}

static void sum_sizes(const struct study *study, const struct traffic_tallies *tallies)
{
    struct volume *sizes = study->results->sizes;
    for (unsigned worker = 0; worker < study->threads; worker++)
        for (int bin = 0; bin < SIZE_BINS; bin++)
            add_volume(&sizes[bin], tallies->sizes[worker][bin].messages,
                       tallies->sizes[worker][bin].bytes);
    team_reduce(study->team, (uint64_t *)sizes, 2 * SIZE_BINS, TEAM_SUM);
    for (int bin = 0; bin < SIZE_BINS; bin++)
        add_volume(&study->results->messages, sizes[bin].messages, sizes[bin].bytes);
}

/* All of a row's totalled sends may have been cancelled. */
static void drop_empty_rows(struct results *results)
{
    size_t kept = 0;
    ARRAY_EACH (row, results->matrix)
        if ((int64_t)row->messages > 0)
            results->matrix.items[kept++] = *row;
    results->matrix.count = kept;
}

static void sum_hosts(const struct definitions *defs, struct results *results)
{
    for (size_t i = 0; i < results->matrix.count; i++) {
        const struct matrix_row *row = &results->matrix.items[i];
        struct host_row *from = &results->hosts.items[defs->ranks.items[row->from].host];
        struct host_row *to = &results->hosts.items[defs->ranks.items[row->to].host];
        add_volume(from == to ? &results->within_hosts : &results->between_hosts, row->messages,
                   row->bytes);
        if (from == to) {
            from->bytes_within += row->bytes;
        } else {
            from->bytes_out += row->bytes;
            to->bytes_in += row->bytes;
        }
    }
}

static trace_status count_point_to_point(struct study *study)
{
    struct traffic_tallies tallies = {TALLY(&study->results->matrix, NULL),
                                      study_allocate(study, study->threads, sizeof *tallies.sizes)};
    if (!tallies.sizes)
        return TRACE_NO_MEMORY;
    trace_status status = tally_fill(study, count_messages, &tallies, &tallies.matrix);
    if (status == TRACE_OK) {
        sum_sizes(study, &tallies);
        drop_empty_rows(study->results);
        sum_hosts(&study->model->defs, study->results);
    }
    free(tallies.sizes);
    return status;
}

static void fold_collectives(void *into, const void *from)
{
    struct collective_row *row = into;
    const struct collective_row *other = from;
    *row = (struct collective_row){other->region, row->calls + other->calls,
                                   row->sent + other->sent, row->received + other->received};
}

/* Those that make or free a communicator or a window move none of the program's data. */
static bool moves_data(const struct definitions *defs, uint32_t operation, uint32_t comm)
{
    return collective_communicates(operation) &&
           (comm == NONE || !defs->comms.items[comm].is_window);
}

static trace_status count_collectives(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    RANK_EACH_LOCATION (at, &model->defs, number)
        ARRAY_EACH (total, model_timeline(model, at)->totals.collectives)
            if (moves_data(&model->defs, total->operation, total->comm) &&
                model->defs.regions.items[total->region].group != GROUP_ONE_SIDED)
                TRACE_TRY(tally_add(tally, worker, total->region,
                                    &(struct collective_row){total->region, total->calls,
                                                             total->sent, total->received}));
    for (size_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (collective->post == NONE ||
            !moves_data(&model->defs, collective->operation, collective->comm))
            continue;
        uint32_t region =
            model->sites.items[call_site(model, &rank->calls.items[collective->post])].region;
        struct collective_row *row = tally_row(tally, worker, region);
        if (!row)
            return TRACE_NO_MEMORY;
        bool begins = !call_began_before(model, number, collective->post);
        fold_collectives(row, &(struct collective_row){region, 1, begins * collective->sent,
                                                       begins * collective->received});
    }
    return TRACE_OK;
}

static trace_status add_accesses(struct tally *tally, unsigned worker, uint32_t origin,
                                 struct access_total accesses)
{
    struct one_sided_row *row = tally_row(tally, worker, tally_key(origin, accesses.target));
    if (!row)
        return TRACE_NO_MEMORY;
    row->origin = origin;
    row->target = accesses.target;
    *(accesses.kind == ACCESS_PUT   ? &row->puts
      : accesses.kind == ACCESS_GET ? &row->gets
                                    : &row->atomics) += accesses.count;
    row->sent += accesses.sent;
    row->received += accesses.received;
    return TRACE_OK;
}

static trace_status count_one_sided(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    ARRAY_EACH (access, model_rank(model, number)->one_sided)
        TRACE_TRY(add_accesses(tally, worker, number,
                               (struct access_total){access->target, access->kind, 1, access->sent,
                                                     access->received}));
    RANK_EACH_LOCATION (at, &model->defs, number)
        ARRAY_EACH (total, model_timeline(model, at)->totals.accesses)
            TRACE_TRY(total->target == NONE ? TRACE_OK
                                            : add_accesses(tally, worker, number, *total));
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    TRACE_TRY(count_point_to_point(study));
    TRACE_TRY(
        tally_ranks(study, &study->results->collectives, fold_collectives, count_collectives));
    return tally_ranks(study, &study->results->one_sided, NULL, count_one_sided);
}

static void release(struct results *results)
{
    array_free(&results->matrix);
    array_free(&results->collectives);
    array_free(&results->one_sided);
}

const struct analysis traffic_analysis = {ANALYSE_SUMMARY, 0, run, release};
