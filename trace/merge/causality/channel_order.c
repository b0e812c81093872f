#include "trace/merge/causality/channel_order.h"

enum { MOST_RETREATS = 4096 }; /* in the search for one more pairing */
enum { MEMORY_PER_ARRAY = 512 << 10 };

/* A candidate for the next message. */
struct pairing {
    uint64_t deadline, send_posted;
    uint32_t send, receive; /* threads */
    unsigned flaws;
};

enum { PAIRING_FITS, PAIRING_UNSIZED, PAIRING_SIZES_DIFFER, PAIRING_TOO_LATE, PAIRING_NONE };

void channel_order_start(struct channel_order *order, struct causality_pass *pass)
{
    *order = (struct channel_order){.pass = pass};
    paged_start(&order->turns, sizeof(struct turn), 2 * (size_t)MEMORY_PER_ARRAY, pass->folder);
    for (unsigned side = 0; side < SIDES; side++)
        paged_start(&order->sides[side].order, sizeof(struct placed_turn), MEMORY_PER_ARRAY,
                    pass->folder);
}

void channel_order_free(struct channel_order *order)
{
    paged_free(&order->turns);
    map_free(&order->dead_ends);
    for (unsigned side = 0; side < SIDES; side++) {
        array_free(&order->sides[side].threads);
        paged_free(&order->sides[side].order);
    }
}

static trace_status order_status(const struct channel_order *order)
{
    TRACE_TRY(order->turns.status);
    TRACE_TRY(order->sides[SENDS].order.status);
    return order->sides[RECEIVES].order.status;
}

static void go_to(struct channel_order *order, struct thread_turns *thread, uint64_t next)
{
    thread->next = next;
    if (next < thread->end)
        thread->turn = *(const struct turn *)paged_read(&order->turns, next);
}

/* NULL if the thread has had all its turns. */
static const struct turn *next_turn(const struct channel_side *side, size_t index)
{
    const struct thread_turns *thread = &side->threads.items[index];
    return thread->next < thread->end ? &thread->turn : NULL;
}

/* A turn that begins after this cannot be the next. */
static uint64_t first_posted(const struct channel_side *side)
{
    uint64_t time = UINT64_MAX;
    for (size_t i = 0; i < side->threads.count; i++)
        if (next_turn(side, i))
            time = earlier(time, next_turn(side, i)->posted);
    return time;
}

static uint64_t first_deadline(const struct channel_side *side)
{
    uint64_t time = UINT64_MAX;
    for (size_t i = 0; i < side->threads.count; i++)
        if (next_turn(side, i))
            time = earlier(time, next_turn(side, i)->deadline);
    return time;
}

static trace_status take_turn(struct channel_order *order, struct channel_side *side, size_t index)
{
    struct thread_turns *thread = &side->threads.items[index];
    const struct turn *turn = &thread->turn;
    *(struct placed_turn *)paged_append(&side->order) =
        (struct placed_turn){turn->flags & ENDPOINT_BLOCKING ? turn->posted : turn->begin, index};
    go_to(order, thread, thread->next + 1);
    return order_status(order);
}

/* Returns the thread whose turn it was. */
static size_t put_back(struct channel_order *order, struct channel_side *side)
{
    size_t index =
        ((const struct placed_turn *)paged_read(&side->order, --side->order.count))->thread;
    go_to(order, &side->threads.items[index], side->threads.items[index].next - 1);
    return index;
}

static bool is_better(const struct pairing *a, const struct pairing *b)
{
    return a->flaws != b->flaws               ? a->flaws < b->flaws
           : a->deadline != b->deadline       ? a->deadline < b->deadline
           : a->send_posted != b->send_posted ? a->send_posted < b->send_posted
           : a->send != b->send               ? a->send < b->send
                                              : a->receive < b->receive;
}

/* Of the next turns of two threads. `deadline` is the first of all the receives'. */
static struct pairing pairing_of(const struct channel_order *order, size_t sender, size_t receiver,
                                 uint64_t deadline)
{
    const struct turn *send = &order->sides[SENDS].threads.items[sender].turn;
    const struct turn *receive = &order->sides[RECEIVES].threads.items[receiver].turn;
    bool is_late = send->begin > deadline &&
                   send->begin - deadline > clocks_tolerance(order->pass->clocks, send->domain,
                                                             receive->domain, deadline);
    return (struct pairing){receive->deadline, send->posted, sender, receiver,
                            is_late                             ? PAIRING_TOO_LATE
                            : receive->flags & ENDPOINT_UNSIZED ? PAIRING_UNSIZED
                            : send->bytes != receive->bytes     ? PAIRING_SIZES_DIFFER
                                                                : PAIRING_FITS};
}

/* The best one that is worse than `tried`, if that is given. */
static struct pairing next_pairing(const struct channel_order *order, const struct pairing *tried)
{
    const struct channel_side *sends = &order->sides[SENDS], *receives = &order->sides[RECEIVES];
    uint64_t send_limit = first_posted(sends), receive_limit = first_posted(receives);
    uint64_t deadline = first_deadline(receives);
    struct pairing best = {.flaws = PAIRING_NONE};
    for (size_t s = 0; s < sends->threads.count; s++) {
        const struct turn *send = next_turn(sends, s);
        for (size_t r = 0; send && send->begin <= send_limit && r < receives->threads.count; r++) {
            const struct turn *receive = next_turn(receives, r);
            if (!receive || receive->begin > receive_limit)
                continue;
            struct pairing pairing = pairing_of(order, s, r, deadline);
            if (is_better(&pairing, &best) && (!tried || is_better(tried, &pairing)))
                best = pairing;
        }
    }
    return best;
}

static trace_status take_pairing(struct channel_order *order, struct pairing pairing)
{
    TRACE_TRY(take_turn(order, &order->sides[SENDS], pairing.send));
    return take_turn(order, &order->sides[RECEIVES], pairing.receive);
}

static struct pairing take_back_pairing(struct channel_order *order)
{
    size_t sender = put_back(order, &order->sides[SENDS]);
    size_t receiver = put_back(order, &order->sides[RECEIVES]);
    return pairing_of(order, sender, receiver, first_deadline(&order->sides[RECEIVES]));
}

static uint64_t pairings_taken(const struct channel_order *order)
{
    return order->sides[SENDS].order.count;
}

static uint64_t state_key(const struct channel_order *order)
{
    uint64_t key = 0;
    for (const struct channel_side *side = order->sides; side < order->sides + SIDES; side++)
        for (size_t i = 0; i < side->threads.count; i++)
            key = hash_combine(key, side->threads.items[i].next);
    return key;
}

/*
 * Adds one pairing. Where sizes repeat, the best choice can lead to a dead end some messages later,
 * so this goes back, though not past the first `settled` pairings. Says whether all that it took
 * fit.
 */
static trace_status extend_pairings(struct channel_order *order, size_t settled, bool *fits)
{
    size_t goal = pairings_taken(order) + 1;
    struct pairing pairing = next_pairing(order, NULL);
    for (unsigned retreats = 0; retreats < MOST_RETREATS;) {
        if (pairing.flaws <= PAIRING_UNSIZED) {
            TRACE_TRY(take_pairing(order, pairing));
            if ((*fits = pairings_taken(order) == goal))
                return TRACE_OK;
            bool is_new = map_get(&order->dead_ends, state_key(order)) == MAP_ABSENT;
            pairing = is_new ? next_pairing(order, NULL) : (struct pairing){.flaws = PAIRING_NONE};
        } else if (pairings_taken(order) > settled) {
            TRACE_TRY(map_put(&order->dead_ends, state_key(order), 0));
            pairing = take_back_pairing(order);
            TRACE_TRY(order_status(order));
            pairing = next_pairing(order, &pairing);
            retreats++;
        } else {
            break;
        }
    }
    *fits = false;
    while (pairings_taken(order) < goal)
        TRACE_TRY(take_pairing(order, next_pairing(order, NULL)));
    return TRACE_OK;
}

static trace_status pair_turns(struct channel_order *order, uint32_t receiver)
{
    const struct channel_side *sides = order->sides;
    /* After a gap it is not known which send is the first receive's. */
    size_t pairs = earlier(sides[SENDS].before_gap, sides[RECEIVES].before_gap), settled = 0;
    while (pairings_taken(order) < pairs) {
        bool fits;
        TRACE_TRY(extend_pairings(order, settled, &fits));
        settled = fits ? settled : pairings_taken(order);
        if (order->dead_ends.count > MOST_RETREATS)
            map_free(&order->dead_ends);
    }
    map_free(&order->dead_ends);
    if (pairs < earlier(sides[SENDS].count, sides[RECEIVES].count))
        TRACE_TRY(pass_add_note(order->pass, receiver,
                                "several threads share a communicator, peer and tag: their "
                                "messages after a pause or a loss may be paired wrongly"));
    if (!settled)
        return TRACE_OK;
    return pass_add_note(
        order->pass, receiver,
        "several threads share a communicator, peer and tag, and no order of their "
        "messages was found that fits: some may be paired wrongly");
}

/* For turns without partners: the receives by their deadlines, and the sends as they began. */
static trace_status take_rest(struct channel_order *order, struct channel_side *side)
{
    while (side->order.count < side->count) {
        uint64_t limit = first_posted(side);
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < side->threads.count; i++) {
            const struct turn *turn = next_turn(side, i);
            if (turn && turn->begin <= limit &&
                (best == SIZE_MAX || turn->deadline < next_turn(side, best)->deadline))
                best = i;
        }
        TRACE_TRY(take_turn(order, side, best));
    }
    return TRACE_OK;
}

static trace_status load_thread(struct channel_order *order, unsigned which,
                                const struct endpoint_group *group, uint32_t thread_index)
{
    struct channel_side *side = &order->sides[which];
    struct endpoint_reader reader = group_read_list(group, thread_index);
    struct thread_turns thread = {.next = order->turns.count, .thread_index = thread_index};
    for (struct endpoint end; endpoint_read(&reader, &end); side->count++) {
        uint64_t done = end.flags & ENDPOINT_COMPLETE ? end.end : UINT64_MAX;
        *(struct turn *)paged_append(&order->turns) =
            (struct turn){end.begin,
                          endpoint_posted_by(&end, which),
                          which == SENDS ? end.begin : done,
                          end.bytes,
                          end.domain,
                          end.flags};
        side->before_gap += pass_precedes_gaps(order->pass, &end);
        thread.last_time = endpoint_usual_time(&end);
    }
    thread.end = order->turns.count;
    /* A message was sent before that of any later receive of its thread. */
    for (uint64_t i = thread.end, deadline = UINT64_MAX; i-- > thread.next;) {
        deadline = earlier(deadline, ((const struct turn *)paged_read(&order->turns, i))->deadline);
        if (deadline != ((const struct turn *)paged_read(&order->turns, i))->deadline)
            ((struct turn *)paged_change(&order->turns, i))->deadline = deadline;
    }
    go_to(order, &thread, thread.next);
    TRACE_TRY(group->store->status);
    return array_push(&side->threads, thread);
}

/* Among turns that are equally good, the thread that ends last goes first. */
static int compare_threads(const void *left, const void *right)
{
    const struct thread_turns *a = left, *b = right;
    return a->last_time != b->last_time ? COMPARE(b->last_time, a->last_time)
                                        : COMPARE(b->thread_index, a->thread_index);
}

trace_status channel_order_find(struct channel_order *order,
                                const struct endpoint_group groups[SIDES], uint32_t receiver)
{
    order->turns.count = 0;
    for (unsigned which = 0; which < SIDES; which++) {
        struct channel_side *side = &order->sides[which];
        const struct endpoint_group *group = &groups[which];
        side->threads.count = side->order.count = side->count = side->before_gap = 0;
        for (size_t i = 0; i < group->pieces.count; i++)
            if (group_starts_list(group, i))
                TRACE_TRY(load_thread(order, which, group, group->pieces.items[i].list));
        array_sort(&side->threads, compare_threads);
    }
    TRACE_TRY(order_status(order));
    TRACE_TRY(pair_turns(order, receiver));
    TRACE_TRY(take_rest(order, &order->sides[SENDS]));
    return take_rest(order, &order->sides[RECEIVES]);
}
