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

static trace_status count_messages(void *context, uint32_t rank, unsigned worker)
{
    struct traffic_tallies *tallies = context;
    const struct traffic *traffic = &model_rank(tallies->matrix.study->model, rank)->messages;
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
        add_volume(&tallies->sizes[worker][bytes ? 64 - __builtin_clzll(bytes) : 0], 1, bytes);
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
}

static void sum_hosts(const struct definitions *defs, struct results *results)
{
    for (size_t i = 0; i < results->matrix.count; i++) {
        const struct matrix_row *row = &results->matrix.items[i];
        struct host_row *from = &results->hosts.items[defs->ranks.items[row->from].host];
        struct host_row *to = &results->hosts.items[defs->ranks.items[row->to].host];
        add_volume(&results->messages, row->messages, row->bytes);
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
static trace_status count_collectives(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    for (size_t i = 0; i < rank->collectives.count; i++) {
        const struct collective *collective = &rank->collectives.items[i];
        if (collective->post == NONE || !collective_communicates(collective->operation) ||
            model->defs.comms.items[collective->comm].is_window)
            continue;
        uint32_t region =
            model->sites.items[call_site(model, &rank->calls.items[collective->post])].region;
        struct collective_row *row = tally_row(tally, worker, region);
        if (!row)
            return TRACE_NO_MEMORY;
        fold_collectives(
            row, &(struct collective_row){region, 1, collective->sent, collective->received});
    }
    return TRACE_OK;
}

static trace_status count_one_sided(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct rank *rank = model_rank(tally->study->model, number);
    for (size_t i = 0; i < rank->one_sided.count; i++) {
        const struct one_sided *access = &rank->one_sided.items[i];
        struct one_sided_row *row = tally_row(tally, worker, tally_key(number, access->target));
        if (!row)
            return TRACE_NO_MEMORY;
        row->origin = number;
        row->target = access->target;
        row->puts += access->kind == ACCESS_PUT;
        row->gets += access->kind == ACCESS_GET;
        row->atomics += access->kind == ACCESS_ATOMIC;
        row->sent += access->sent;
        row->received += access->received;
    }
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
