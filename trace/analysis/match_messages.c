/*
 * Pairs the n-th receive on a channel with the n-th send. Each end then needs its partner's state:
 * it reads that if this member owns the partner, and is sent it otherwise, or if the ends are
 * transposed.
 */
#include <math.h>
#include <stdatomic.h>

#include "trace/analysis/transposition.h"
#include "trace/analysis/uncertainty.h"
#include "trace/base/spill/spill.h"

/* On the ideal network a send of this size waits for its receiver, as in Dimemas. */
enum { EAGER_LIMIT = 32 * 1024 };

/* A channel's ends, and what is known of the peer's. */
struct channel_ends {
    uint32_t first, count; /* in `by_channel` */
    uint32_t peer_channel, peer_count;
    uint64_t peer_before, peer_total;
};

/* How many ticks lie between the window's edges and a channel's posts, or INFINITY. */
struct edge_distances {
    float start; /* from the last send before it */
    float end;   /* from the last send before it, or to the first receive after it */
};

struct channel_index {
    struct channel_ends *ends_of;
    uint32_t *passed; /* by channel: ends matched so far; apart from what the peers' threads read */
    uint32_t *by_channel;
    struct edge_distances *distances; /* by channel, the peer's; NULL without a window */
    struct map numbers;
};

struct end_state {
    uint64_t posted;                 /* 0 if before the window */
    uint64_t done_enter, done_leave; /* 0 if it does not complete in the window */
    uint32_t location, end;
    bool is_posted, is_done, is_rendezvous;
};

struct channel_item {
    struct channel channel; /* as its owner has it */
    uint32_t rank, number, count;
    struct edge_distances distances;
};

struct end_item {
    struct end_state state;
    uint32_t rank, channel, position; /* of the end that it is for */
};

struct matching {
    struct study *study;
    bool epochs, has_probes;
    bool is_transposed;
    struct transposition transposition;
    struct channel_index *indexes;
    struct round round;
    _Atomic uint64_t unsent, backward;
};

static struct traffic *traffic_of(const struct matching *matching, uint32_t rank)
{
    struct rank *found = model_rank(matching->study->model, rank);
    return matching->epochs ? &found->epochs : &found->messages;
}

static struct channel_index *index_of(const struct matching *matching, uint32_t rank)
{
    return &matching->indexes[rank - matching->study->model->first_rank];
}

static trace_status hash_channels(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct traffic *traffic = traffic_of(context, rank);
    struct map *numbers = &index_of(context, rank)->numbers;
    TRACE_TRY(map_reserve(numbers, traffic->channels.count));
    for (size_t i = 0; i < traffic->channels.count; i++) {
        uint64_t key = channel_hash(&traffic->channels.items[i]);
        while (map_get(numbers, key) != MAP_ABSENT)
            key++;
        TRACE_TRY(map_put(numbers, key, i));
    }
    return TRACE_OK;
}

static trace_status forget_hashes(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    map_free(&index_of(context, rank)->numbers);
    return TRACE_OK;
}

static trace_status make_room_for_sent(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct matching *matching = context;
    return matching->epochs ? TRACE_OK
                            : allocate_items(matches_of(matching->study, rank)->sent,
                                             traffic_of(matching, rank)->ends.count);
}

static trace_status build_index(void *context, uint32_t rank, unsigned worker)
{
    const struct matching *matching = context;
    const struct traffic *traffic = traffic_of(matching, rank);
    struct channel_index *channels = index_of(matching, rank);
    struct channel_ends *ends_of = channels->ends_of =
        calloc(traffic->channels.count + 1, sizeof *ends_of);
    channels->by_channel = calloc(traffic->ends.count + 1, sizeof *channels->by_channel);
    channels->passed = spill_allocate_aligned(traffic->channels.count, sizeof *channels->passed);
    if (!ends_of || !channels->by_channel || !channels->passed)
        return trace_no_memory();
    if (matching->study->model->windowed)
        TRACE_TRY(allocate_items(channels->distances, traffic->channels.count));
    for (size_t i = 0; i < traffic->ends.count; i++)
        ends_of[traffic->ends.items[i].channel + 1].first++;
    for (size_t i = 0; i < traffic->channels.count; i++)
        ends_of[i + 1].first += ends_of[i].first;
    for (size_t i = 0; i < traffic->ends.count; i++) {
        struct channel_ends *ends = &ends_of[traffic->ends.items[i].channel];
        channels->by_channel[ends->first + ends->count++] = i;
    }
    return matching->study->team->size > 1 ? make_room_for_sent(context, rank, worker) : TRACE_OK;
}

/* Describes a channel to its counterpart on the peer, if there is one. Each has at most one. */
static trace_status take_channel(void *context, const void *data)
{
    const struct matching *matching = context;
    const struct channel_item *item = data;
    const struct channel *announced = &item->channel;
    const struct channel_index *channels = index_of(matching, announced->peer);
    struct channel wanted = {item->rank, announced->comm, announced->tag, !announced->sends, 0, 0};
    uint64_t found, key = channel_hash(&wanted);
    while ((found = map_get(&channels->numbers, key++)) != MAP_ABSENT) {
        if (channel_equals(&traffic_of(matching, announced->peer)->channels.items[found],
                           &wanted)) {
            struct channel_ends *ends = &channels->ends_of[found];
            ends->peer_channel = item->number;
            ends->peer_count = item->count;
            ends->peer_before = announced->before;
            ends->peer_total = announced->before + item->count + announced->after;
            if (channels->distances)
                channels->distances[found] = item->distances;
            break;
        }
    }
    return TRACE_OK;
}

/* Whether a peer's state is read, rather than sent. */
static inline bool is_at_hand(const struct matching *matching, uint32_t peer)
{
    return !matching->is_transposed && model_owns(matching->study->model, peer);
}

static trace_status send_item(const struct matching *matching, unsigned worker, uint32_t peer,
                              const void *item, size_t size)
{
    return matching->is_transposed
               ? transposition_send(&matching->transposition, worker, peer, item)
               : study_send(matching->study, worker, peer, item, size);
}

static struct edge_distances measure_distances(const struct matching *matching, uint32_t rank,
                                               uint32_t number)
{
    const struct model *model = matching->study->model;
    const struct traffic *traffic = traffic_of(matching, rank);
    if (!traffic->channels.items[number].sends) {
        uint64_t next = map_get(&traffic->next_receives, number);
        return (struct edge_distances){INFINITY,
                                       next == MAP_ABSENT ? INFINITY : (float)(next - model->to)};
    }
    const struct channel_index *channels = index_of(matching, rank);
    const struct channel_ends *ends = &channels->ends_of[number];
    uint64_t last = map_get(&traffic->last_sends, number);
    uint32_t post =
        ends->count ? traffic->ends.items[channels->by_channel[ends->first + ends->count - 1]].post
                    : NONE;
    return (struct edge_distances){
        last == MAP_ABSENT ? INFINITY : (float)(model->from - last),
        post == NONE ? INFINITY
                     : (float)(model->to - model_rank(model, rank)->calls.items[post].enter)};
}

static trace_status announce_channels(void *context, uint32_t rank, unsigned worker)
{
    const struct matching *matching = context;
    const struct traffic *traffic = traffic_of(matching, rank);
    size_t count = traffic->channels.count, end = round_end(matching->round, count);
    for (size_t i = round_first(matching->round, count); i < end; i++) {
        struct channel_item item = {traffic->channels.items[i],
                                    rank,
                                    i,
                                    index_of(matching, rank)->ends_of[i].count,
                                    {0, 0}};
        if (index_of(matching, rank)->distances)
            item.distances = measure_distances(matching, rank, i);
        TRACE_TRY(is_at_hand(matching, item.channel.peer)
                      ? take_channel(context, &item)
                      : send_item(matching, worker, item.channel.peer, &item, sizeof item));
    }
    return TRACE_OK;
}

static inline __attribute__((always_inline)) struct end_state
state_of(const struct matching *matching, uint32_t rank, uint32_t index)
{
    const struct model *model = matching->study->model;
    const struct call *calls = model_rank(model, rank)->calls.items;
    const struct process *process = &model->defs.ranks.items[rank];
    const struct message_end *end = &traffic_of(matching, rank)->ends.items[index];
    struct end_state state = {.location = process->first_location,
                              .end = index,
                              .is_posted = end->post != NONE,
                              .is_done = end->done != NONE,
                              .is_rendezvous = end->bytes >= EAGER_LIMIT};
    if (state.is_posted) {
        state.posted = calls[end->post].enter;
        state.is_rendezvous |= call_region(model, &calls[end->post])->traits & TRAIT_SYNCHRONOUS;
        if (process->locations > 1)
            state.location = call_location(model, rank, end->post);
    }
    if (state.is_done) {
        if (!state.is_posted)
            state.is_rendezvous |=
                call_region(model, &calls[end->done])->traits & TRAIT_SYNCHRONOUS;
        state.done_enter = calls[end->done].enter;
        state.done_leave = calls[end->done].leave;
    }
    return state;
}

static inline bool receive_awaits(const struct end_state *send, const struct end_state *receive)
{
    return receive->is_done && send->is_posted && send->posted <= receive->done_leave;
}

static inline bool send_awaits(const struct end_state *send, const struct end_state *receive)
{
    return send->is_done && receive->is_posted && receive->posted < send->done_leave &&
           (send->is_rendezvous || receive->posted > send->done_enter);
}

/* A probe just before the receive may have done the waiting. */
static trace_status propose_probe_wait(const struct model *model, uint32_t number,
                                       const struct message_end *end, const struct end_state *send)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t post = end->post == NONE ? end->done : end->post;
    const struct timeline *line = model_timeline(model, call_location(model, number, post));
    uint32_t first = line->first_call;
    /* An MPI_Mprobe that began before the window has posted the receive there. */
    if (end->post == NONE) {
        if (line->early_call != first || post - first > CALLS_BACK_TO_PROBE ||
            call_region(model, &rank->calls.items[first])->group != GROUP_PROBE)
            return TRACE_OK;
        post = first;
    }
    for (uint32_t at = post + 1; at-- > first && post - at <= CALLS_BACK_TO_PROBE;) {
        const struct call *call = &rank->calls.items[at];
        enum mpi_group group = call_region(model, call)->group;
        if (call->leave < send->posted)
            break;
        if (group == GROUP_IPROBE || (group == GROUP_PROBE && call->enter < send->posted))
            return wait_propose(model, number, at,
                                group == GROUP_PROBE ? PATTERN_WAIT_IN_PROBE
                                                     : PATTERN_WAIT_IN_POLLING,
                                send->posted, send->location);
    }
    return TRACE_OK;
}

static inline trace_status propose_receive_wait(struct matching *matching, uint32_t rank,
                                                const struct message_end *end,
                                                const struct end_state *send,
                                                const struct end_state *receive)
{
    const struct model *model = matching->study->model;
    if (matching->has_probes && !matching->epochs && send->is_posted)
        TRACE_TRY(propose_probe_wait(model, rank, end, send));
    if (!send->is_posted || !receive->is_done)
        return TRACE_OK;
    if (matching->epochs) {
        bool completes =
            traffic_of(matching, rank)->channels.items[end->channel].tag == EPOCH_COMPLETE_TO_WAIT;
        return !receive_awaits(send, receive)
                   ? TRACE_OK
                   : wait_propose(model, rank, end->done,
                                  completes ? PATTERN_EARLY_WAIT : PATTERN_LATE_POST, send->posted,
                                  send->location);
    }
    if (send->posted > receive->done_leave)
        matching->backward++;
    return wait_propose(model, rank, end->done, PATTERN_LATE_SENDER,
                        earlier(send->posted, receive->done_leave), send->location);
}

/* Whether a call that seems to wait for its partner may not have. A message must arrive. */
static bool is_doubtful(const struct matching *matching, uint32_t rank,
                        const struct message_end *end, const struct end_state *own,
                        struct partner partner)
{
    const struct model *model = matching->study->model;
    if (partner.receives && !own->is_rendezvous)
        return partner.came <= own->done_enter + partner.error;
    if (!may_have_passed(own->done_enter, own->done_leave, partner.came, partner.error))
        return false;
    if (!partner.receives)
        return matching->epochs;
    const struct call *post =
        &model_rank(model, rank)->calls.items[own->is_posted ? end->post : end->done];
    return !(call_region(model, post)->traits & TRAIT_SYNCHRONOUS);
}

static inline trace_status pair(struct matching *matching, uint32_t rank, uint32_t index,
                                const struct end_state *partner)
{
    struct traffic *traffic = traffic_of(matching, rank);
    struct message_end *end = &traffic->ends.items[index];
    struct end_state own = state_of(matching, rank, index);
    bool sends = traffic->channels.items[end->channel].sends;
    const struct end_state *send = sends ? &own : partner, *receive = sends ? partner : &own;
    bool send_waits = !matching->epochs && send_awaits(send, receive),
         inside = partner->end != NONE;
    end->partner = partner->end;
    end->awaits = inside && (sends ? send_waits : receive_awaits(send, receive));
    end->awaited = inside && (sends ? receive_awaits(send, receive) : send_waits);
    uint64_t error =
        model_clock_error(matching->study->model, rank, traffic->channels.items[end->channel].peer);
    if (error && inside && own.is_done && partner->is_posted && !(sends && matching->epochs)) {
        struct partner other = {partner->posted, error, sends, end->awaits, false};
        uncertainty_note(matching->study, rank, end->done, other);
        end->doubtful = end->awaits && is_doubtful(matching, rank, end, &own, other);
    }
    if (!sends)
        return propose_receive_wait(matching, rank, end, send, receive);
    if (!send_waits)
        return TRACE_OK;
    return wait_propose(matching->study->model, rank, end->done, PATTERN_LATE_RECEIVER,
                        receive->posted, receive->location);
}

static trace_status take_end(void *context, const void *data)
{
    struct matching *matching = context;
    const struct end_item *item = data;
    const struct channel_index *channels = index_of(matching, item->rank);
    uint32_t index = channels->by_channel[channels->ends_of[item->channel].first + item->position];
    if (!matching->epochs)
        matches_of(matching->study, item->rank)->sent[index] = item->state.posted;
    return pair(matching, item->rank, index, &item->state);
}

/* A partner that comes after the window keeps a call waiting until the window ends. */
static trace_status pair_outside(struct matching *matching, uint32_t rank, uint32_t index,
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
    struct end_state partner = {.posted = model->to,
                                .location = model->defs.ranks.items[channel->peer].first_location,
                                .end = NONE,
                                .is_posted = true};
    if (!channel->sends)
        return pair(matching, rank, index, &partner);
    /* Whatever its size, a send has waited if it was still going when a receive was posted. */
    float lasts = call_uncut_leave(model, rank, end->done) - model->to;
    return matching->epochs || index_of(matching, rank)->distances[end->channel].end >= lasts
               ? TRACE_OK
               : wait_propose(model, rank, end->done, PATTERN_LATE_RECEIVER, model->to,
                              partner.location);
}

static inline trace_status match_end(struct matching *matching, uint32_t rank, uint32_t index,
                                     unsigned worker)
{
    const struct traffic *traffic = traffic_of(matching, rank);
    const struct channel_index *own = index_of(matching, rank);
    uint32_t at = traffic->ends.items[index].channel;
    const struct channel *channel = &traffic->channels.items[at];
    const struct channel_ends *ends = &own->ends_of[at];
    uint64_t number = channel->before + own->passed[at]++, position = number - ends->peer_before;
    if (number >= ends->peer_total) {
        if (!channel->sends && !matching->epochs)
            matching->unsent++;
        return TRACE_OK;
    }
    if (position >= ends->peer_count)
        return pair_outside(matching, rank, index, number >= ends->peer_before);
    if (!is_at_hand(matching, channel->peer)) {
        struct end_item item = {state_of(matching, rank, index), channel->peer, ends->peer_channel,
                                position};
        return send_item(matching, worker, channel->peer, &item, sizeof item);
    }
    const struct channel_index *peer = index_of(matching, channel->peer);
    struct end_state partner =
        state_of(matching, channel->peer,
                 peer->by_channel[peer->ends_of[ends->peer_channel].first + position]);
    return pair(matching, rank, index, &partner);
}

static trace_status match_ends(void *context, uint32_t rank, unsigned worker)
{
    struct matching *matching = context;
    size_t count = traffic_of(matching, rank)->ends.count, end = round_end(matching->round, count);
    for (size_t i = round_first(matching->round, count); i < end; i++)
        TRACE_TRY(match_end(matching, rank, i, worker));
    return TRACE_OK;
}

/* A message that was sent before the window's last on its channel counts as not waited for. */
static trace_status match_late_receipts(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct matching *matching = context;
    const struct model *model = matching->study->model;
    const struct traffic *traffic = traffic_of(matching, rank);
    const struct channel_index *channels = index_of(matching, rank);
    ARRAY_EACH (receipt, traffic->late_receipts) {
        const struct channel_ends *ends = &channels->ends_of[receipt->channel];
        uint64_t sends_so_far = ends->peer_before + ends->peer_count;
        float distance =
            receipt->number < sends_so_far ? channels->distances[receipt->channel].end : 0;
        if (receipt->number >= ends->peer_total || receipt->number + 1 < sends_so_far ||
            distance >= (float)(model->to - model->from))
            continue;
        const struct call *call = &model_rank(model, rank)->calls.items[receipt->call];
        uint64_t sent = model->to - (uint64_t)distance;
        uint32_t peer = traffic->channels.items[receipt->channel].peer;
        if (receipt->loop_goes_on || sent <= call->leave)
            TRACE_TRY(
                wait_propose(model, rank, receipt->call,
                             call->idle_poll ? PATTERN_WAIT_IN_POLLING : PATTERN_WAIT_IN_PROBE,
                             sent, model->defs.ranks.items[peer].first_location));
    }
    return TRACE_OK;
}

/* A late receiver counts only in a call that waits for nothing else, also before the window. */
static trace_status drop_outranked_waits(void *context, uint32_t number, unsigned worker)
{
    (void)worker;
    const struct matching *matching = context;
    const struct model *model = matching->study->model;
    struct rank *rank = model_rank(model, number);
    ARRAY_EACH (end, rank->messages.ends) {
        struct call *call = end->done == NONE ? NULL : &rank->calls.items[end->done];
        if (!call || call->pattern != PATTERN_LATE_RECEIVER)
            continue;
        const struct timeline *line =
            model_timeline(model, call_location(model, number, end->done));
        if (line->early_call == end->done &&
            index_of(matching, number)->ends_of[end->channel].peer_total &&
            index_of(matching, number)->distances[end->channel].start <
                (float)(model->from - line->uncut_enter)) {
            call->pattern = PATTERN_NONE;
            call->wait = NONE;
        }
    }
    return TRACE_OK;
}

static trace_status list_unreceived(void *context, uint32_t rank, unsigned worker)
{
    (void)worker;
    const struct matching *matching = context;
    const struct channel_ends *ends = index_of(matching, rank)->ends_of;
    ARRAY_EACH (channel, traffic_of(matching, rank)->channels) {
        uint64_t total = channel->before + ends->count + channel->after;
        if (channel->sends && total > ends->peer_total)
            TRACE_TRY(
                array_push(&matches_of(matching->study, rank)->unreceived,
                           (struct unreceived_total){channel->peer, channel->comm, channel->tag,
                                                     total - ends->peer_total}));
        ends++;
    }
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

static trace_status match_in_rounds(struct matching *matching, struct traffic_size size)
{
    const struct study *study = matching->study;
    TRACE_TRY(study_each_rank(study, hash_channels, matching));
    TRACE_TRY(in_rounds(matching, size.channels, announce_channels, take_channel));
    TRACE_TRY(study_each_rank(study, forget_hashes, matching));
    /* In scratch, following a few peers from start to end costs less than many rounds. */
    if (study->team->size == 1 && spill_working_set() && !size.has_many_peers)
        size.ends = 0;
    return in_rounds(matching, size.ends, match_ends, take_end);
}

static trace_status match_transposed(struct matching *matching)
{
    struct transposition *transposition = &matching->transposition;
    matching->round = (struct round){0, 1};
    matching->study->matches->has_all_sent |= !matching->epochs;
    TRACE_TRY(transposition_run(transposition,
                                (struct transposed_work){matching, announce_channels, hash_channels,
                                                         take_channel, forget_hashes,
                                                         sizeof(struct channel_item)}));
    return transposition_run(
        transposition, (struct transposed_work){matching, match_ends, make_room_for_sent, take_end,
                                                .item_size = sizeof(struct end_item)});
}

static trace_status match_traffic(struct matching *matching)
{
    const struct model *model = matching->study->model;
    struct traffic_size size = transposition_measure(matching->study, matching->epochs);
    size_t ranks = model->end_rank - model->first_rank;
    if (!(matching->indexes = study_allocate(matching->study, ranks, sizeof *matching->indexes)))
        return TRACE_NO_MEMORY;
    trace_status status = study_each_rank(matching->study, build_index, matching);
    matching->is_transposed = transposition_plan(&matching->transposition, matching->study, size);
    if (status == TRACE_OK)
        status =
            matching->is_transposed ? match_transposed(matching) : match_in_rounds(matching, size);
    if (status == TRACE_OK && model->from && !matching->epochs)
        status = study_each_rank(matching->study, drop_outranked_waits, matching);
    if (status == TRACE_OK && model->to != UINT64_MAX)
        status = study_each_rank(matching->study, match_late_receipts, matching);
    if (status == TRACE_OK && !model->finished && !matching->epochs)
        status = study_each_rank(matching->study, list_unreceived, matching);
    for (size_t i = 0; i < ranks; i++) {
        free(matching->indexes[i].ends_of);
        free(matching->indexes[i].passed);
        free(matching->indexes[i].by_channel);
        free(matching->indexes[i].distances);
        map_free(&matching->indexes[i].numbers);
    }
    free(matching->indexes);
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
