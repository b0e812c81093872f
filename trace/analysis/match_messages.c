/*
 * Pairs the n-th receive on a channel with the n-th send. Each end then needs a few facts about its
 * partner: it fetches them if this member owns the partner, and otherwise gets them in a letter.
 */
#include <stdatomic.h>

#include "trace/analysis/meetings.h"

/* On the ideal network a send of this size waits for its receiver, as in Dimemas. */
enum { EAGER_LIMIT = 32 * 1024, CALLS_BACK_TO_PROBE = 4 };

/* A channel's ends, and what is known of the peer's. */
struct lane {
    uint32_t first, count; /* in `by_channel` */
    uint32_t peer_channel, peer_count;
    uint64_t peer_before, peer_total;
};

struct directory {
    struct lane *lanes;
    uint32_t *passed; /* by lane; apart from what the peers' threads read */
    uint32_t *by_channel;
    struct map channels;
};

struct facts {
    uint64_t posted;                 /* 0 if before the window */
    uint64_t done_enter, done_leave; /* 0 if it does not complete in the window */
    uint32_t location, end;
    bool is_posted, is_done, insists;
};

struct channel_letter {
    struct channel channel; /* as its owner has it */
    uint32_t rank, number, count;
};

struct end_letter {
    struct facts facts;
    uint32_t rank, channel, place; /* of the end that it is for */
};

struct matching {
    struct study *study;
    bool epochs, has_probes;
    struct directory *directories;
    struct round round;
    _Atomic uint64_t unsent, backward;
};

static struct traffic *traffic_of(const struct matching *matching, uint32_t rank)
{
    struct rank *found = model_rank(matching->study->model, rank);
    return matching->epochs ? &found->epochs : &found->messages;
}

static struct directory *directory_of(const struct matching *matching, uint32_t rank)
{
    return &matching->directories[rank - matching->study->model->first_rank];
}

static trace_status build_directory(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct matching *matching = context;
    const struct traffic *traffic = traffic_of(matching, rank);
    struct directory *directory = directory_of(matching, rank);
    struct lane *lanes = directory->lanes = calloc(traffic->channels.count + 1, sizeof *lanes);
    directory->by_channel = calloc(traffic->ends.count + 1, sizeof *directory->by_channel);
    directory->passed = array_allocate_aligned(traffic->channels.count, sizeof *directory->passed);
    if (!lanes || !directory->by_channel || !directory->passed)
        return trace_no_memory();
    for (size_t i = 0; i < traffic->ends.count; i++)
        lanes[traffic->ends.items[i].channel + 1].first++;
    for (size_t i = 0; i < traffic->channels.count; i++) {
        lanes[i + 1].first += lanes[i].first;
        uint64_t key = channel_hash(&traffic->channels.items[i]);
        while (map_get(&directory->channels, key) != MAP_ABSENT)
            key++;
        TRACE_TRY(map_put(&directory->channels, key, i));
    }
    for (size_t i = 0; i < traffic->ends.count; i++) {
        struct lane *lane = &lanes[traffic->ends.items[i].channel];
        directory->by_channel[lane->first + lane->count++] = i;
    }
    if (matching->epochs || matching->study->team->size == 1)
        return TRACE_OK;
    uint64_t **sent = &meetings_of(matching->study, rank)->sent;
    return (*sent = calloc(traffic->ends.count + 1, sizeof **sent)) ? TRACE_OK : trace_no_memory();
}

/* Tells the peer's lane, if it has one. No two channels tell the same lane. */
static trace_status take_channel(void *context, const void *data)
{
    const struct matching *matching = context;
    const struct channel_letter *letter = data;
    const struct channel *told = &letter->channel;
    const struct directory *directory = directory_of(matching, told->peer);
    struct channel wanted = {letter->rank, told->comm, told->tag, !told->sends, 0, 0};
    uint64_t found, key = channel_hash(&wanted);
    while ((found = map_get(&directory->channels, key++)) != MAP_ABSENT) {
        if (channel_equals(&traffic_of(matching, told->peer)->channels.items[found], &wanted)) {
            struct lane *lane = &directory->lanes[found];
            lane->peer_channel = letter->number;
            lane->peer_count = letter->count;
            lane->peer_before = told->before;
            lane->peer_total = told->before + letter->count + told->after;
            break;
        }
    }
    return TRACE_OK;
}

static trace_status announce_channels(void *context, uint32_t rank, unsigned worker)
{
    const struct matching *matching = context;
    const struct traffic *traffic = traffic_of(matching, rank);
    size_t count = traffic->channels.count;
    for (size_t i = round_first(matching->round, count); i < round_end(matching->round, count);
         i++) {
        struct channel_letter letter = {traffic->channels.items[i], rank, i,
                                        directory_of(matching, rank)->lanes[i].count};
        if (model_owns(matching->study->model, letter.channel.peer))
            TRACE_TRY(take_channel(context, &letter));
        else
            TRACE_TRY(
                study_send(matching->study, worker, letter.channel.peer, &letter, sizeof letter));
    }
    return TRACE_OK;
}

static inline struct facts facts_of(const struct matching *matching, uint32_t rank, uint32_t index)
{
    const struct model *model = matching->study->model;
    const struct call *calls = model_rank(model, rank)->calls.items;
    const struct process *process = &model->defs.ranks.items[rank];
    const struct message_end *end = &traffic_of(matching, rank)->ends.items[index];
    struct facts facts = {.location = process->first_location,
                          .end = index,
                          .is_posted = end->post != NONE,
                          .is_done = end->done != NONE,
                          .insists = end->bytes >= EAGER_LIMIT};
    if (facts.is_posted) {
        facts.posted = calls[end->post].enter;
        facts.insists |= call_region(model, &calls[end->post])->traits & TRAIT_SYNCHRONOUS;
        if (process->locations > 1)
            facts.location = call_location(model, rank, end->post);
    }
    if (facts.is_done) {
        if (!facts.is_posted)
            facts.insists |= call_region(model, &calls[end->done])->traits & TRAIT_SYNCHRONOUS;
        facts.done_enter = calls[end->done].enter;
        facts.done_leave = calls[end->done].leave;
    }
    return facts;
}

static inline bool receive_awaits(const struct facts *send, const struct facts *receive)
{
    return receive->is_done && send->is_posted && send->posted <= receive->done_leave;
}

static inline bool send_awaits(const struct facts *send, const struct facts *receive)
{
    return send->is_done && receive->is_posted && receive->posted < send->done_leave &&
           (send->insists || receive->posted > send->done_enter);
}

/* A probe just before the receive may have done the waiting. */
static trace_status claim_probe(const struct model *model, uint32_t number, uint32_t post,
                                const struct facts *send)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t first = model_timeline(model, call_location(model, number, post))->first_call;
    for (uint32_t at = post + 1; at-- > first && post - at <= CALLS_BACK_TO_PROBE;) {
        const struct call *call = &rank->calls.items[at];
        enum mpi_group group = call_region(model, call)->group;
        if (call->leave < send->posted)
            break;
        if (group == GROUP_IPROBE || (group == GROUP_PROBE && call->enter < send->posted))
            return wait_claim(model, number, at,
                              group == GROUP_PROBE ? PATTERN_WAIT_IN_PROBE
                                                   : PATTERN_WAIT_IN_POLLING,
                              send->posted, send->location);
    }
    return TRACE_OK;
}

static inline trace_status claim_receive(struct matching *matching, uint32_t rank,
                                         const struct message_end *end, const struct facts *send,
                                         const struct facts *receive)
{
    const struct model *model = matching->study->model;
    if (!send->is_posted || !receive->is_done)
        return TRACE_OK;
    if (matching->epochs) {
        bool completes =
            traffic_of(matching, rank)->channels.items[end->channel].tag == EPOCH_COMPLETE_TO_WAIT;
        return !receive_awaits(send, receive)
                   ? TRACE_OK
                   : wait_claim(model, rank, end->done,
                                completes ? PATTERN_EARLY_WAIT : PATTERN_LATE_POST, send->posted,
                                send->location);
    }
    if (send->posted > receive->done_leave)
        matching->backward++;
    if (matching->has_probes && receive->is_posted)
        TRACE_TRY(claim_probe(model, rank, end->post, send));
    return wait_claim(model, rank, end->done, PATTERN_LATE_SENDER,
                      earlier(send->posted, receive->done_leave), send->location);
}

static inline trace_status meet(struct matching *matching, uint32_t rank, uint32_t index,
                                const struct facts *partner)
{
    struct traffic *traffic = traffic_of(matching, rank);
    struct message_end *end = &traffic->ends.items[index];
    struct facts own = facts_of(matching, rank, index);
    bool sends = traffic->channels.items[end->channel].sends;
    const struct facts *send = sends ? &own : partner, *receive = sends ? partner : &own;
    bool send_waits = !matching->epochs && send_awaits(send, receive),
         inside = partner->end != NONE;
    end->partner = partner->end;
    end->awaits = inside && (sends ? send_waits : receive_awaits(send, receive));
    end->awaited = inside && (sends ? receive_awaits(send, receive) : send_waits);
    if (!sends)
        return claim_receive(matching, rank, end, send, receive);
    if (!send_waits)
        return TRACE_OK;
    return wait_claim(matching->study->model, rank, end->done, PATTERN_LATE_RECEIVER,
                      receive->posted, receive->location);
}

static trace_status take_end(void *context, const void *data)
{
    struct matching *matching = context;
    const struct end_letter *letter = data;
    const struct directory *directory = directory_of(matching, letter->rank);
    uint32_t index = directory->by_channel[directory->lanes[letter->channel].first + letter->place];
    if (!matching->epochs)
        meetings_of(matching->study, letter->rank)->sent[index] = letter->facts.posted;
    return meet(matching, letter->rank, index, &letter->facts);
}

/* A partner that comes after the window keeps a call waiting until the window ends. */
static trace_status meet_outside(struct matching *matching, uint32_t rank, uint32_t index,
                                 bool after)
{
    const struct model *model = matching->study->model;
    const struct traffic *traffic = traffic_of(matching, rank);
    struct message_end *end = &traffic->ends.items[index];
    const struct channel *channel = &traffic->channels.items[end->channel];
    end->partner_outside = true;
    if (!after || end->done == NONE ||
        model_rank(model, rank)->calls.items[end->done].leave < model->to)
        return TRACE_OK;
    struct facts partner = {.posted = model->to,
                            .location = model->defs.ranks.items[channel->peer].first_location,
                            .end = NONE,
                            .is_posted = true};
    if (!channel->sends)
        return meet(matching, rank, index, &partner);
    return !facts_of(matching, rank, index).insists
               ? TRACE_OK
               : wait_claim(model, rank, end->done, PATTERN_LATE_RECEIVER, model->to,
                            partner.location);
}

static inline trace_status match_end(struct matching *matching, uint32_t rank, uint32_t index,
                                     unsigned worker)
{
    const struct traffic *traffic = traffic_of(matching, rank);
    const struct directory *own = directory_of(matching, rank);
    uint32_t at = traffic->ends.items[index].channel;
    const struct channel *channel = &traffic->channels.items[at];
    const struct lane *lane = &own->lanes[at];
    uint64_t number = channel->before + own->passed[at]++, place = number - lane->peer_before;
    if (number >= lane->peer_total) {
        if (!channel->sends && !matching->epochs)
            matching->unsent++;
        return TRACE_OK;
    }
    if (place >= lane->peer_count)
        return meet_outside(matching, rank, index, number >= lane->peer_before);
    if (!model_owns(matching->study->model, channel->peer)) {
        struct end_letter letter = {facts_of(matching, rank, index), channel->peer,
                                    lane->peer_channel, place};
        return study_send(matching->study, worker, channel->peer, &letter, sizeof letter);
    }
    const struct directory *peer = directory_of(matching, channel->peer);
    struct facts partner = facts_of(
        matching, channel->peer, peer->by_channel[peer->lanes[lane->peer_channel].first + place]);
    return meet(matching, rank, index, &partner);
}

static trace_status match_ends(void *context, uint32_t rank, unsigned worker)
{
    struct matching *matching = context;
    size_t count = traffic_of(matching, rank)->ends.count, end = round_end(matching->round, count);
    for (size_t i = round_first(matching->round, count); i < end; i++)
        TRACE_TRY(match_end(matching, rank, i, worker));
    return TRACE_OK;
}

static trace_status in_rounds(struct matching *matching, uint64_t items, rank_job *job,
                              batch_handler *handle)
{
    struct round *round = &matching->round;
    for (*round = study_first_round(matching->study, items); round->index < round->count;
         round->index++) {
        TRACE_TRY(study_each_rank(matching->study, job, matching));
        TRACE_TRY(batch_deliver(matching->study->batch, handle, matching));
    }
    return TRACE_OK;
}

static trace_status match_traffic(struct matching *matching)
{
    const struct model *model = matching->study->model;
    uint64_t channels = 0, ends = 0;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        channels += traffic_of(matching, rank)->channels.count;
        ends += traffic_of(matching, rank)->ends.count;
    }
    size_t ranks = model->end_rank - model->first_rank;
    if (!(matching->directories =
              study_allocate(matching->study, ranks, sizeof *matching->directories)))
        return TRACE_NO_MEMORY;
    trace_status status = study_each_rank(matching->study, build_directory, matching);
    if (status == TRACE_OK)
        status = in_rounds(matching, channels, announce_channels, take_channel);
    if (status == TRACE_OK)
        status = in_rounds(matching, ends, match_ends, take_end);
    for (size_t i = 0; i < ranks; i++) {
        free(matching->directories[i].lanes);
        free(matching->directories[i].passed);
        free(matching->directories[i].by_channel);
        map_free(&matching->directories[i].channels);
    }
    free(matching->directories);
    return status;
}

trace_status match_messages(struct study *study)
{
    struct matching matching = {.study = study};
    for (size_t site = 0; site < study->model->sites.count; site++) {
        enum mpi_group group = site_region(study->model, site)->group;
        matching.has_probes |= group == GROUP_PROBE || group == GROUP_IPROBE;
    }
    TRACE_TRY(match_traffic(&matching));
    uint64_t counts[] = {matching.unsent, matching.backward};
    team_reduce(study->team, counts, COUNT_OF(counts), TEAM_SUM);
    study->results->quality.unsent_receives = counts[0];
    study->results->quality.backward_messages = counts[1];
    matching.epochs = true;
    return match_traffic(&matching);
}
