/*
 * Threads that post on one channel at once take their turns in an order that the tracer cannot see:
 * each at some moment of its call. This finds an order of the sends and one of the receives that
 * those calls allow, in which partners have the same size and no message arrives before it is sent.
 * It is the true one if the sizes differ. It then moves the records within their calls, so that
 * any reader finds that order.
 */
#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

enum { MOST_RETREATS = 4096 }; /* in the search for one more pairing */

/* A send or a receive. It took its place in the order between `begin` and `posted`. */
struct turn {
    uint64_t channel, index; /* in `arrivals` or `own` */
    uint64_t begin, posted;
    uint64_t deadline; /* by when a receive's message, and so all before it, had been sent */
    uint64_t bytes;
    size_t next; /* of its thread */
    uint32_t thread, domain, flags;
};

typedef ARRAY(struct turn) turn_array;

/* One channel's sends or receives. */
struct side {
    struct turn *turns;
    size_t count;
    ARRAY(size_t) heads; /* each thread's next turn, or SIZE_MAX */
    ARRAY(size_t) order;
};

/* A candidate for the next message. */
struct pairing {
    uint64_t deadline, send_posted;
    uint32_t send, receive; /* heads */
    unsigned flaws;
};

enum { PAIRING_FITS, PAIRING_UNSIZED, PAIRING_SIZES_DIFFER, PAIRING_TOO_LATE, PAIRING_NONE };

struct delay {
    uint64_t address, time;
    uint64_t rank;
};

struct time_pair {
    uint64_t key, least;
};

struct orderer {
    struct causality_pass *pass;
    struct batch_stream delays;
    turn_array all_sends, all_receives; /* of one receiver */
    struct side sends, receives;
    ARRAY(struct pairing) taken;
    struct map dead_ends; /* by state_key() */
    ARRAY(struct endpoint) moved;
    ARRAY(struct time_pair) times;
};

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    return a->channel != b->channel ? COMPARE(a->channel, b->channel) : COMPARE(a->index, b->index);
}

static trace_status link_threads(struct side *side)
{
    side->heads.count = side->order.count = 0;
    for (size_t i = side->count; i-- > 0;) {
        size_t head = 0;
        while (head < side->heads.count &&
               side->turns[side->heads.items[head]].thread != side->turns[i].thread)
            head++;
        if (head == side->heads.count)
            TRACE_TRY(array_push(&side->heads, SIZE_MAX));
        side->turns[i].next = side->heads.items[head];
        side->heads.items[head] = i;
    }
    return TRACE_OK;
}

/* Makes each of the `times` the least of those from it on. */
static void accumulate_least(struct orderer *orderer)
{
    struct time_pair *times = orderer->times.items;
    for (size_t i = orderer->times.count; i-- > 1;)
        times[i - 1].least = earlier(times[i - 1].least, times[i].least);
}

/* A receive's message was sent before that of any receive that must follow it. */
static trace_status tighten_deadlines(struct orderer *orderer)
{
    struct turn *turns = orderer->receives.turns;
    size_t count = orderer->receives.count;
    orderer->times.count = 0;
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(
            array_push(&orderer->times, (struct time_pair){turns[i].begin, turns[i].deadline}));
    array_sort(&orderer->times, compare_keys);
    accumulate_least(orderer);
    for (size_t i = count; i-- > 0;) {
        size_t after = gallop(&orderer->times.items->key, sizeof(struct time_pair), 0, count,
                              turns[i].posted, i);
        if (after < count)
            turns[i].deadline = earlier(turns[i].deadline, orderer->times.items[after].least);
        if (turns[i].next < count)
            turns[i].deadline = earlier(turns[i].deadline, turns[turns[i].next].deadline);
    }
    return TRACE_OK;
}

/* NULL if the thread has had all its turns. */
static const struct turn *head_at(const struct side *side, size_t head)
{
    return side->heads.items[head] == SIZE_MAX ? NULL : &side->turns[side->heads.items[head]];
}

/* A turn that begins after this cannot be the next. */
static uint64_t first_posted(const struct side *side)
{
    uint64_t time = UINT64_MAX;
    for (size_t i = 0; i < side->heads.count; i++)
        if (head_at(side, i))
            time = earlier(time, head_at(side, i)->posted);
    return time;
}

static trace_status take_head(struct side *side, size_t head)
{
    size_t turn = side->heads.items[head];
    side->heads.items[head] = side->turns[turn].next;
    return array_push(&side->order, turn);
}

static void put_back(struct side *side, size_t head)
{
    side->heads.items[head] = side->order.items[--side->order.count];
}

static bool is_better(const struct pairing *a, const struct pairing *b)
{
    return a->flaws != b->flaws               ? a->flaws < b->flaws
           : a->deadline != b->deadline       ? a->deadline < b->deadline
           : a->send_posted != b->send_posted ? a->send_posted < b->send_posted
           : a->send != b->send               ? a->send < b->send
                                              : a->receive < b->receive;
}

static unsigned flaws_of(const struct orderer *orderer, const struct turn *send,
                         const struct turn *receive, uint64_t deadline)
{
    bool is_late = send->begin > deadline &&
                   send->begin - deadline > clocks_tolerance(orderer->pass->clocks, send->domain,
                                                             receive->domain, deadline);
    if (is_late)
        return PAIRING_TOO_LATE;
    return receive->flags & ENDPOINT_UNSIZED ? PAIRING_UNSIZED
           : send->bytes != receive->bytes   ? PAIRING_SIZES_DIFFER
                                             : PAIRING_FITS;
}

/* The best one that is worse than `tried`, if that is given. */
static struct pairing next_pairing(const struct orderer *orderer, const struct pairing *tried)
{
    const struct side *sends = &orderer->sends, *receives = &orderer->receives;
    uint64_t send_limit = first_posted(sends), receive_limit = first_posted(receives);
    uint64_t deadline = UINT64_MAX;
    for (size_t r = 0; r < receives->heads.count; r++)
        if (head_at(receives, r))
            deadline = earlier(deadline, head_at(receives, r)->deadline);
    struct pairing best = {.flaws = PAIRING_NONE};
    for (size_t s = 0; s < sends->heads.count; s++) {
        const struct turn *send = head_at(sends, s);
        for (size_t r = 0; send && send->begin <= send_limit && r < receives->heads.count; r++) {
            const struct turn *receive = head_at(receives, r);
            if (!receive || receive->begin > receive_limit)
                continue;
            struct pairing pairing = {receive->deadline, send->posted, s, r,
                                      flaws_of(orderer, send, receive, deadline)};
            if (is_better(&pairing, &best) && (!tried || is_better(tried, &pairing)))
                best = pairing;
        }
    }
    return best;
}

static trace_status take_pairing(struct orderer *orderer, struct pairing pairing)
{
    TRACE_TRY(take_head(&orderer->sends, pairing.send));
    TRACE_TRY(take_head(&orderer->receives, pairing.receive));
    return array_push(&orderer->taken, pairing);
}

static uint64_t state_key(const struct orderer *orderer)
{
    const struct side *sends = &orderer->sends, *receives = &orderer->receives;
    return hash_bytes(hash_bytes(0, sends->heads.items, sends->heads.count * sizeof(size_t)),
                      receives->heads.items, receives->heads.count * sizeof(size_t));
}

/*
 * Adds one pairing. Where sizes repeat, the best choice can lead to a dead end some messages later,
 * so this goes back, though not past the first `settled` pairings. Says whether all that it took
 * fit.
 */
static trace_status extend_pairings(struct orderer *orderer, size_t settled, bool *fits)
{
    size_t goal = orderer->taken.count + 1;
    struct pairing pairing = next_pairing(orderer, NULL);
    for (unsigned retreats = 0; retreats < MOST_RETREATS;) {
        if (pairing.flaws <= PAIRING_UNSIZED) {
            TRACE_TRY(take_pairing(orderer, pairing));
            if ((*fits = orderer->taken.count == goal))
                return TRACE_OK;
            bool is_new = map_get(&orderer->dead_ends, state_key(orderer)) == MAP_ABSENT;
            pairing =
                is_new ? next_pairing(orderer, NULL) : (struct pairing){.flaws = PAIRING_NONE};
        } else if (orderer->taken.count > settled) {
            TRACE_TRY(map_put(&orderer->dead_ends, state_key(orderer), 0));
            pairing = orderer->taken.items[--orderer->taken.count];
            put_back(&orderer->sends, pairing.send);
            put_back(&orderer->receives, pairing.receive);
            pairing = next_pairing(orderer, &pairing);
            retreats++;
        } else {
            break;
        }
    }
    *fits = false;
    while (orderer->taken.count < goal)
        TRACE_TRY(take_pairing(orderer, next_pairing(orderer, NULL)));
    return TRACE_OK;
}

static trace_status pair_turns(struct orderer *orderer, uint32_t receiver)
{
    size_t pairs = earlier(orderer->sends.count, orderer->receives.count), settled = 0;
    for (orderer->taken.count = 0; orderer->taken.count < pairs;) {
        bool fits;
        TRACE_TRY(extend_pairings(orderer, settled, &fits));
        settled = fits ? settled : orderer->taken.count;
        if (orderer->dead_ends.count > MOST_RETREATS)
            map_free(&orderer->dead_ends);
    }
    map_free(&orderer->dead_ends);
    /* In a run that ended early, a receive may have taken a message and not returned. */
    if (!settled || !survey_is_complete(orderer->pass->survey))
        return TRACE_OK;
    return pass_add_note(
        orderer->pass, receiver,
        "several threads share a communicator, peer and tag, and no order of their "
        "messages was found that fits: some may be paired wrongly");
}

/* For turns without partners: the receives by their deadlines, and the sends as they began. */
static trace_status take_rest(struct side *side)
{
    while (side->order.count < side->count) {
        uint64_t limit = first_posted(side);
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < side->heads.count; i++) {
            const struct turn *turn = head_at(side, i);
            if (turn && turn->begin <= limit &&
                (best == SIZE_MAX || turn->deadline < head_at(side, best)->deadline))
                best = i;
        }
        TRACE_TRY(take_head(side, best));
    }
    return TRACE_OK;
}

/* When its record would be written. */
static uint64_t usual_time(const struct turn *turn)
{
    return turn->flags & ENDPOINT_BLOCKING ? turn->posted : turn->begin;
}

static trace_status move_record(struct orderer *orderer, struct endpoint *end, uint64_t time)
{
    struct causality_pass *pass = orderer->pass;
    end->begin = time;
    if (end->flags & ENDPOINT_BLOCKING)
        return array_push(&pass_graph_of(pass, end->rank)->amendments,
                          (struct amendment){amendment_place(end->thread_index, end->enter_ordinal),
                                             .time = time, .kind = AMEND_POST});
    if (end->begin_node != NODE_NONE)
        batch_stream_send(&orderer->delays, node_member(end->begin_node),
                          &(struct delay){end->begin_node, time, end->rank});
    return TRACE_OK;
}

/* Fills `moved` with the side's endpoints in their new order, and gives their records that order.
 */
static trace_status move_records(struct orderer *orderer, const struct side *side,
                                 struct paged_array *endpoints)
{
    orderer->times.count = orderer->moved.count = 0;
    for (size_t i = 0; i < side->count; i++)
        TRACE_TRY(
            array_push(&orderer->times,
                       (struct time_pair){0, usual_time(&side->turns[side->order.items[i]])}));
    accumulate_least(orderer);
    uint64_t last = 0;
    for (size_t i = 0; i < side->count; i++) {
        const struct turn *turn = &side->turns[side->order.items[i]];
        struct endpoint end = *(const struct endpoint *)paged_read(endpoints, turn->index);
        uint64_t earliest =
            last + (i && side->turns[side->order.items[i - 1]].thread != turn->thread);
        last = usual_time(turn);
        bool is_too_late = turn->flags & ENDPOINT_BLOCKING && i + 1 < side->count &&
                           last >= orderer->times.items[i + 1].least;
        if (last < earliest || is_too_late) {
            last = later(turn->begin, earliest);
            TRACE_TRY(move_record(orderer, &end, last));
        }
        end.flags |= ENDPOINT_SHARED;
        TRACE_TRY(array_push(&orderer->moved, end));
    }
    return endpoints->status;
}

static trace_status apply_order(struct orderer *orderer, const struct side *side,
                                struct paged_array *endpoints)
{
    TRACE_TRY(move_records(orderer, side, endpoints));
    for (size_t i = 0; i < side->count; i++) {
        struct endpoint *end = paged_change(endpoints, side->turns[i].index);
        if (endpoints == &orderer->pass->arrivals)
            orderer->moved.items[i].next = end->next;
        *end = orderer->moved.items[i];
    }
    return endpoints->status;
}

static trace_status order_channel(struct orderer *orderer)
{
    struct side *sends = &orderer->sends, *receives = &orderer->receives;
    TRACE_TRY(link_threads(sends));
    TRACE_TRY(link_threads(receives));
    if (sends->heads.count < 2 && receives->heads.count < 2)
        return TRACE_OK;
    TRACE_TRY(tighten_deadlines(orderer));
    /* Near a gap it is not known which send is the first receive's. */
    const struct endpoint *receive = paged_read(&orderer->pass->own, receives->turns->index);
    bool are_in_step = !pass_rank_has_gaps(orderer->pass, receive->rank) &&
                       !pass_rank_has_gaps(orderer->pass, receive->peer);
    if (are_in_step)
        TRACE_TRY(pair_turns(orderer, receive->rank));
    TRACE_TRY(take_rest(sends));
    TRACE_TRY(take_rest(receives));
    TRACE_TRY(apply_order(orderer, sends, &orderer->pass->arrivals));
    return apply_order(orderer, receives, &orderer->pass->own);
}

static struct turn turn_of(const struct endpoint *end, uint32_t sender, uint64_t index,
                           uint64_t posted, uint64_t deadline)
{
    return (struct turn){.channel = channel_key(end->comm, sender, end->tag),
                         .index = index,
                         .begin = end->begin,
                         .posted = later(end->begin, posted),
                         .deadline = deadline,
                         .bytes = end->bytes,
                         .thread = end->thread_index,
                         .domain = end->domain,
                         .flags = end->flags};
}

static trace_status collect_sends(struct orderer *orderer, uint64_t list)
{
    struct paged_array *arrivals = &orderer->pass->arrivals;
    for (uint64_t index = pass_first_arrival(orderer->pass, list);
         index != NODE_NONE && arrivals->status == TRACE_OK;) {
        const struct endpoint *send = paged_read(arrivals, index);
        TRACE_TRY(array_push(&orderer->all_sends,
                             turn_of(send, send->rank, index, send->end, send->begin)));
        index = send->next;
    }
    return arrivals->status;
}

static trace_status collect_turns(struct orderer *orderer, uint64_t first, uint64_t end,
                                  struct map *senders)
{
    orderer->all_sends.count = orderer->all_receives.count = 0;
    for (uint64_t index = first; index < end; index++) {
        const struct endpoint *receive = paged_read(&orderer->pass->own, index);
        if (!endpoint_takes_message(receive))
            continue;
        uint64_t seen, posted = receive->flags & ENDPOINT_BLOCKING ? receive->end : receive->posted;
        TRACE_TRY(
            array_push(&orderer->all_receives,
                       turn_of(receive, receive->peer, index, posted,
                               receive->flags & ENDPOINT_COMPLETE ? receive->end : UINT64_MAX)));
        TRACE_TRY(map_increment(senders, receive->peer, &seen));
        if (!seen)
            TRACE_TRY(collect_sends(orderer, messages_key(receive->rank, receive->peer)));
    }
    array_sort(&orderer->all_sends, compare_turns);
    array_sort(&orderer->all_receives, compare_turns);
    return orderer->pass->own.status;
}

/* Moves a side on to the turns of a channel. */
static void select_channel(struct side *side, const turn_array *all, size_t *next, uint64_t channel)
{
    while (*next < all->count && all->items[*next].channel < channel)
        ++*next;
    side->turns = *next < all->count ? &all->items[*next] : NULL;
    for (side->count = 0; *next < all->count && all->items[*next].channel == channel; ++*next)
        side->count++;
}

static trace_status order_receiver(struct orderer *orderer, uint64_t first, uint64_t end)
{
    struct map senders = {0};
    trace_status status = collect_turns(orderer, first, end, &senders);
    map_free(&senders);
    for (size_t send = 0, receive = 0;
         receive < orderer->all_receives.count && status == TRACE_OK;) {
        uint64_t channel = orderer->all_receives.items[receive].channel;
        select_channel(&orderer->sends, &orderer->all_sends, &send, channel);
        select_channel(&orderer->receives, &orderer->all_receives, &receive, channel);
        status = order_channel(orderer);
    }
    return status;
}

static trace_status take_delay(void *context, const void *item)
{
    const struct delay *delay = item;
    return pass_amend(context, delay->rank, delay->address,
                      (struct amendment){.time = delay->time, .kind = AMEND_DELAY});
}

trace_status shared_channels_order(struct causality_pass *pass)
{
    struct orderer orderer = {
        .pass = pass,
        .delays = batch_stream_start(pass->team, sizeof(struct delay), take_delay, pass)};
    trace_status status = TRACE_OK;
    for (uint64_t first = 0, end; first < pass->own.count && status == TRACE_OK; first = end) {
        end = pass_end_of_rank(pass, first);
        status = order_receiver(&orderer, first, end);
    }
    array_free(&orderer.all_sends);
    array_free(&orderer.all_receives);
    array_free(&orderer.sends.heads);
    array_free(&orderer.sends.order);
    array_free(&orderer.receives.heads);
    array_free(&orderer.receives.order);
    array_free(&orderer.taken);
    map_free(&orderer.dead_ends);
    array_free(&orderer.moved);
    array_free(&orderer.times);
    return batch_stream_finish(&orderer.delays, status);
}
