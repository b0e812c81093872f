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
enum { MEMORY_PER_ARRAY = 512 << 10 };
enum { MOST_CHANNELS = 1 << 15, USE_CELLS = 1 << 12 };
enum { SENDS, RECEIVES, SIDES };

#define NO_TURN UINT64_MAX

/* A send or a receive. It took its place in the order between `begin` and `posted`. */
struct turn {
    uint64_t index; /* in `arrivals` or `own` */
    uint64_t begin, posted;
    uint64_t deadline; /* by when a receive's message, and so all before it, had been sent */
    uint64_t bytes;
    uint64_t next_of_thread, next, previous; /* on its side of the channel */
    uint32_t thread, domain, flags;
    bool precedes_gaps;
};

struct thread_head {
    uint64_t number; /* of the thread's next turn, or NO_TURN */
    struct turn turn;
};

/* A channel's sends or its receives. */
struct side {
    uint64_t first, count;
    uint64_t before_gap; /* how many of them precede the first gap of their rank */
    ARRAY(struct thread_head) heads;
};

struct shared_channel {
    uint64_t last_turns[SIDES];
};

/*
 * Until when threads have been posting on one side of the channels with some hash. Channels that
 * share a cell may seem to overlap, which costs only time.
 */
struct channel_use {
    uint64_t ranks; /* the messages_key() of the sends, or the rank of the receives */
    uint64_t posted, others_posted; /* by `thread`, which is the latest, and by any other */
    uint32_t thread;
};

/* A turn in the order that has been found. */
struct placed_turn {
    uint64_t number;
    uint64_t earliest_after; /* the least usual_time() of those that follow */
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

struct orderer {
    struct batch_stream delays;
    struct causality_pass *pass;
    /* Of one receiver. */
    struct channel_use (*uses)[USE_CELLS]; /* by side */
    bool lacks_channels;                   /* MOST_CHANNELS were too few */
    KEYED_ARRAY(struct shared_channel) channels;
    struct paged_array turns;
    /* Of one channel. */
    struct side sides[SIDES];
    struct paged_array order[SIDES]; /* of placed_turn */
    struct paged_array taken;        /* of pairing */
    struct paged_array moved;        /* of endpoint */
    struct map dead_ends;            /* by state_key() */
};

static trace_status orderer_status(const struct orderer *orderer)
{
    TRACE_TRY(orderer->turns.status);
    TRACE_TRY(orderer->order[SENDS].status);
    TRACE_TRY(orderer->order[RECEIVES].status);
    TRACE_TRY(orderer->taken.status);
    TRACE_TRY(orderer->moved.status);
    return pass_status(orderer->pass);
}

static struct turn read_turn(struct orderer *orderer, uint64_t number)
{
    return *(const struct turn *)paged_read(&orderer->turns, number);
}

static void set_head(struct orderer *orderer, struct thread_head *head, uint64_t number)
{
    head->number = number;
    if (number != NO_TURN)
        head->turn = read_turn(orderer, number);
}

/* NULL if the thread has had all its turns. */
static const struct turn *head_at(const struct side *side, size_t head)
{
    return side->heads.items[head].number == NO_TURN ? NULL : &side->heads.items[head].turn;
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

static trace_status take_head(struct orderer *orderer, unsigned side, size_t index)
{
    struct thread_head *head = &orderer->sides[side].heads.items[index];
    *(struct placed_turn *)paged_append(&orderer->order[side]) =
        (struct placed_turn){.number = head->number};
    set_head(orderer, head, head->turn.next_of_thread);
    return orderer_status(orderer);
}

static void put_back(struct orderer *orderer, unsigned side, size_t index)
{
    struct paged_array *order = &orderer->order[side];
    const struct placed_turn *last = paged_read(order, --order->count);
    set_head(orderer, &orderer->sides[side].heads.items[index], last->number);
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
    const struct side *sends = &orderer->sides[SENDS], *receives = &orderer->sides[RECEIVES];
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
    *(struct pairing *)paged_append(&orderer->taken) = pairing;
    TRACE_TRY(take_head(orderer, SENDS, pairing.send));
    return take_head(orderer, RECEIVES, pairing.receive);
}

static uint64_t state_key(const struct orderer *orderer)
{
    uint64_t key = 0;
    for (const struct side *side = orderer->sides; side < orderer->sides + SIDES; side++)
        for (size_t i = 0; i < side->heads.count; i++)
            key = hash_combine(key, side->heads.items[i].number);
    return key;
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
            pairing = *(const struct pairing *)paged_read(&orderer->taken, --orderer->taken.count);
            put_back(orderer, SENDS, pairing.send);
            put_back(orderer, RECEIVES, pairing.receive);
            TRACE_TRY(orderer_status(orderer));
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
    const struct side *sides = orderer->sides;
    /* After a gap it is not known which send is the first receive's. */
    size_t pairs = earlier(sides[SENDS].before_gap, sides[RECEIVES].before_gap), settled = 0;
    for (orderer->taken.count = 0; orderer->taken.count < pairs;) {
        bool fits;
        TRACE_TRY(extend_pairings(orderer, settled, &fits));
        settled = fits ? settled : orderer->taken.count;
        if (orderer->dead_ends.count > MOST_RETREATS)
            map_free(&orderer->dead_ends);
    }
    map_free(&orderer->dead_ends);
    if (pairs < earlier(sides[SENDS].count, sides[RECEIVES].count))
        TRACE_TRY(pass_add_note(orderer->pass, receiver,
                                "several threads share a communicator, peer and tag: their "
                                "messages after a pause or a loss may be paired wrongly"));
    if (!settled)
        return TRACE_OK;
    return pass_add_note(
        orderer->pass, receiver,
        "several threads share a communicator, peer and tag, and no order of their "
        "messages was found that fits: some may be paired wrongly");
}

/* For turns without partners: the receives by their deadlines, and the sends as they began. */
static trace_status take_rest(struct orderer *orderer, unsigned which)
{
    const struct side *side = &orderer->sides[which];
    while (orderer->order[which].count < side->count) {
        uint64_t limit = first_posted(side);
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < side->heads.count; i++) {
            const struct turn *turn = head_at(side, i);
            if (turn && turn->begin <= limit &&
                (best == SIZE_MAX || turn->deadline < head_at(side, best)->deadline))
                best = i;
        }
        TRACE_TRY(take_head(orderer, which, best));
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
        return amendments_add(
            pass, end->rank,
            (struct amendment){amendment_place(end->thread_index, end->enter_ordinal), .time = time,
                               .kind = AMEND_POST});
    if (end->begin_node != NODE_NONE)
        batch_stream_send(&orderer->delays, node_member(end->begin_node),
                          &(struct delay){end->begin_node, time, end->rank});
    return TRACE_OK;
}

/* Fills `moved` with the endpoints in their new order, and gives their records that order. */
static trace_status move_records(struct orderer *orderer, struct paged_array *order,
                                 struct paged_array *endpoints)
{
    for (uint64_t i = order->count, earliest = UINT64_MAX; i-- > 0;) {
        struct placed_turn *placed = paged_change(order, i);
        struct turn turn = read_turn(orderer, placed->number);
        placed->earliest_after = earliest;
        earliest = earlier(earliest, usual_time(&turn));
    }
    orderer->moved.count = 0;
    for (uint64_t i = 0, last = 0, last_thread = 0; i < order->count; i++) {
        const struct placed_turn *placed = paged_read(order, i);
        struct turn turn = read_turn(orderer, placed->number);
        TRACE_TRY(orderer_status(orderer));
        struct endpoint *end = paged_append(&orderer->moved);
        *end = *(const struct endpoint *)paged_read(endpoints, turn.index);
        end->flags |= ENDPOINT_SHARED;
        uint64_t earliest = last + (turn.thread != last_thread);
        last = usual_time(&turn);
        last_thread = turn.thread;
        if (last < earliest || (turn.flags & ENDPOINT_BLOCKING && last >= placed->earliest_after)) {
            last = later(turn.begin, earliest);
            TRACE_TRY(move_record(orderer, end, last));
        }
    }
    return orderer_status(orderer);
}

static trace_status apply_order(struct orderer *orderer, unsigned side)
{
    struct paged_array *endpoints = side == SENDS ? &orderer->pass->arrivals : &orderer->pass->own;
    TRACE_TRY(take_rest(orderer, side));
    TRACE_TRY(move_records(orderer, &orderer->order[side], endpoints));
    for (uint64_t i = 0, number = orderer->sides[side].first; i < orderer->moved.count; i++) {
        struct turn turn = read_turn(orderer, number);
        struct endpoint *end = paged_change(endpoints, turn.index);
        uint64_t next = end->next;
        *end = *(const struct endpoint *)paged_read(&orderer->moved, i);
        if (side == SENDS)
            end->next = next;
        number = turn.next;
    }
    return orderer_status(orderer);
}

/* Goes backward, since a message was sent before that of any later receive of its thread. */
static trace_status link_turns(struct orderer *orderer, struct side *side, uint64_t number)
{
    side->count = side->before_gap = side->heads.count = 0;
    while (number != NO_TURN) {
        struct turn *turn = paged_change(&orderer->turns, number);
        TRACE_TRY(orderer->turns.status);
        size_t index = 0;
        while (index < side->heads.count && side->heads.items[index].turn.thread != turn->thread)
            index++;
        if (index == side->heads.count)
            TRACE_TRY(
                array_push(&side->heads, (struct thread_head){NO_TURN, {.deadline = UINT64_MAX}}));
        struct thread_head *head = &side->heads.items[index];
        turn->deadline = earlier(turn->deadline, head->turn.deadline);
        turn->next_of_thread = head->number;
        turn->next = side->first;
        *head = (struct thread_head){number, *turn};
        side->first = number;
        side->count++;
        side->before_gap += turn->precedes_gaps;
        number = turn->previous;
    }
    return TRACE_OK;
}

static trace_status order_channel(struct orderer *orderer, const struct shared_channel *channel,
                                  uint32_t receiver)
{
    for (unsigned side = 0; side < SIDES; side++) {
        orderer->order[side].count = 0;
        TRACE_TRY(link_turns(orderer, &orderer->sides[side], channel->last_turns[side]));
    }
    TRACE_TRY(pair_turns(orderer, receiver));
    TRACE_TRY(apply_order(orderer, SENDS));
    return apply_order(orderer, RECEIVES);
}

typedef trace_status end_visitor(struct orderer *orderer, const struct endpoint *end,
                                 uint64_t channel, unsigned side, uint64_t index);

static uint64_t posted_by(const struct endpoint *end, unsigned side)
{
    return later(end->begin,
                 side == SENDS || end->flags & ENDPOINT_BLOCKING ? end->end : end->posted);
}

/* Only calls that overlap leave their order open. */
static trace_status note_use(struct orderer *orderer, const struct endpoint *end, uint64_t channel,
                             unsigned side, uint64_t index)
{
    (void)index;
    struct channel_use *use = &orderer->uses[side][channel % USE_CELLS];
    uint64_t ranks = side == SENDS ? messages_key(end->peer, end->rank) : end->rank;
    if (use->ranks != ranks)
        *use = (struct channel_use){.ranks = ranks};
    uint64_t posted = posted_by(end, side);
    uint64_t others = use->thread == end->thread_index ? use->others_posted : use->posted;
    if (posted >= use->posted)
        *use = (struct channel_use){ranks, posted, others, end->thread_index};
    else if (use->thread != end->thread_index)
        use->others_posted = later(use->others_posted, posted);
    if (!others || end->begin > others ||
        map_get(&orderer->channels.indexes, channel) != MAP_ABSENT)
        return TRACE_OK;
    orderer->lacks_channels = orderer->channels.count == MOST_CHANNELS;
    if (orderer->lacks_channels)
        return TRACE_OK;
    struct shared_channel *shared;
    TRY_KEYED_ITEM(shared, &orderer->channels, channel, (struct shared_channel){0});
    shared->last_turns[SENDS] = shared->last_turns[RECEIVES] = NO_TURN;
    return TRACE_OK;
}

static trace_status add_turn(struct orderer *orderer, const struct endpoint *end, uint64_t channel,
                             unsigned side, uint64_t index)
{
    uint64_t shared = map_get(&orderer->channels.indexes, channel);
    if (shared == MAP_ABSENT)
        return TRACE_OK;
    uint64_t *last = &orderer->channels.items[shared].last_turns[side];
    uint64_t done = end->flags & ENDPOINT_COMPLETE ? end->end : UINT64_MAX;
    *(struct turn *)paged_append(&orderer->turns) =
        (struct turn){.index = index,
                      .begin = end->begin,
                      .posted = posted_by(end, side),
                      .deadline = side == SENDS ? end->begin : done,
                      .bytes = end->bytes,
                      .previous = *last,
                      .thread = end->thread_index,
                      .domain = end->domain,
                      .flags = end->flags,
                      .precedes_gaps = pass_precedes_gaps(orderer->pass, end)};
    *last = orderer->turns.count - 1;
    return orderer->turns.status;
}

static trace_status visit_sends(struct orderer *orderer, uint64_t list, end_visitor *visit)
{
    struct paged_array *arrivals = &orderer->pass->arrivals;
    for (uint64_t index = pass_first_arrival(orderer->pass, list);
         index != NODE_NONE && arrivals->status == TRACE_OK;) {
        const struct endpoint *send = paged_read(arrivals, index);
        TRACE_TRY(
            visit(orderer, send, channel_key(send->comm, send->rank, send->tag), SENDS, index));
        index = send->next;
    }
    return arrivals->status;
}

/* Visits the receives from `first` to `end` in `own`, and all that their senders sent the rank. */
static trace_status visit_ends(struct orderer *orderer, uint64_t first, uint64_t end,
                               end_visitor *visit)
{
    struct map senders = {0};
    trace_status status = TRACE_OK;
    for (uint64_t index = first, seen; index < end && status == TRACE_OK; index++) {
        const struct endpoint *receive = paged_read(&orderer->pass->own, index);
        if (!endpoint_takes_message(receive))
            continue;
        status = map_increment(&senders, receive->peer, &seen);
        if (status == TRACE_OK && !seen)
            status = visit_sends(orderer, messages_key(receive->rank, receive->peer), visit);
        if (status == TRACE_OK)
            status =
                visit(orderer, receive, channel_key(receive->comm, receive->peer, receive->tag),
                      RECEIVES, index);
    }
    map_free(&senders);
    return status;
}

static trace_status order_receiver(struct orderer *orderer, uint64_t first, uint64_t end)
{
    uint32_t receiver = ((const struct endpoint *)paged_read(&orderer->pass->own, first))->rank;
    orderer->turns.count = 0;
    orderer->lacks_channels = false;
    TRACE_TRY(visit_ends(orderer, first, end, note_use));
    if (orderer->channels.count)
        TRACE_TRY(visit_ends(orderer, first, end, add_turn));
    for (size_t i = 0; i < orderer->channels.count; i++)
        TRACE_TRY(order_channel(orderer, &orderer->channels.items[i], receiver));
    return orderer->lacks_channels
               ? pass_add_note(orderer->pass, receiver,
                               "threads share too many peers and tags to follow: some of their "
                               "messages may be paired wrongly")
               : TRACE_OK;
}

static trace_status take_delay(void *context, const void *item)
{
    const struct delay *delay = item;
    return amendments_add_at_node(context, delay->rank, delay->address,
                                  (struct amendment){.time = delay->time, .kind = AMEND_DELAY});
}

trace_status shared_channels_order(struct causality_pass *pass)
{
    struct orderer orderer = {
        .pass = pass,
        .uses = calloc(SIDES, sizeof *orderer.uses),
        .delays = batch_stream_start(pass->team, sizeof(struct delay), take_delay, pass)};
    const struct {
        struct paged_array *array;
        size_t item_size;
    } arrays[] = {{&orderer.turns, sizeof(struct turn)},
                  {&orderer.order[SENDS], sizeof(struct placed_turn)},
                  {&orderer.order[RECEIVES], sizeof(struct placed_turn)},
                  {&orderer.taken, sizeof(struct pairing)},
                  {&orderer.moved, sizeof(struct endpoint)}};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        paged_start(arrays[i].array, arrays[i].item_size, MEMORY_PER_ARRAY, pass->own.folder);
    trace_status status = orderer.uses ? orderer_status(&orderer) : trace_no_memory();
    for (uint64_t first = 0, end; first < pass->own.count && status == TRACE_OK; first = end) {
        end = pass_end_of_rank(pass, first);
        status = order_receiver(&orderer, first, end);
        keyed_free(&orderer.channels);
    }
    for (unsigned side = 0; side < SIDES; side++)
        array_free(&orderer.sides[side].heads);
    map_free(&orderer.dead_ends);
    free(orderer.uses);
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        paged_free(arrays[i].array);
    return batch_stream_finish(&orderer.delays, status);
}
