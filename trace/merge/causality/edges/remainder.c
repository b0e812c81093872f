#include "trace/merge/causality/edges/remainder.h"

#include <string.h>

enum {
    MOST_LATEST = 4096,
    MOST_UNAWAITED = 1024,
    MOST_TRIALS = 1 << 16, /* so few that a sum of 42 bits is not met by chance */
};

static uint64_t hash_of(const struct remaining_message *message)
{
    return edge_hash(message->comm, message->tag);
}

static struct message_sum without(struct message_sum sum, const struct remaining_message *message)
{
    return (struct message_sum){sum.count - message->count,
                                sum.sum - message->count * hash_of(message)};
}

void remainder_restart(struct remainder_search *search)
{
    search->sends.ring.count = search->receives.ring.count = search->open.count = 0;
    search->sends.oldest = search->receives.oldest = 0;
}

trace_status remainder_note(struct remainder_search *search, const struct endpoint *operation)
{
    bool sends = operation->flags & OPERATION_SEND;
    struct latest_messages *latest = sends ? &search->sends : &search->receives;
    const struct remaining_message message = {operation->comm, operation->count, operation->tag,
                                              operation->flags};
    if (operation->flags & (OPERATION_COARSE | OPERATION_UNCOUNTED_BEFORE)) {
        latest->ring.count = latest->oldest = 0;
    } else if (operation->count && (sends || !(operation->flags & OPERATION_OPEN))) {
        if (latest->ring.count < MOST_LATEST)
            return array_push(&latest->ring, message);
        latest->ring.items[latest->oldest] = message;
        latest->oldest = (latest->oldest + 1) % MOST_LATEST;
    }
    return TRACE_OK;
}

trace_status remainder_note_open(struct remainder_search *search, const struct endpoint *send)
{
    return search->open.count < MOST_UNAWAITED || send->flags & OPERATION_AWAITED
               ? array_push(&search->open,
                            (struct remaining_message){send->comm, 1, send->tag, send->flags})
               : TRACE_OK;
}

static trace_status count_by_channel(const struct latest_messages *latest, struct map *counts)
{
    ARRAY_EACH (message, latest->ring)
        TRACE_TRY(map_put(counts, hash_of(message),
                          map_count(counts, hash_of(message)) + message->count));
    return TRACE_OK;
}

/*
 * The two sides' latest messages begin at different points. A channel with one message on each side
 * shows where they meet. From there on, it lists the sends on channels that have no receive. That
 * is a guess, which only the sums can confirm.
 */
static trace_status list_unanswered(const struct remainder_search *search,
                                    remaining_messages *unanswered)
{
    const struct latest_messages *sends = &search->sends;
    struct map sent = {0}, received = {0};
    trace_status status = count_by_channel(sends, &sent);
    if (status == TRACE_OK)
        status = count_by_channel(&search->receives, &received);
    bool have_met = false;
    for (size_t i = 0; i < sends->ring.count && status == TRACE_OK; i++) {
        const struct remaining_message *send =
            &sends->ring.items[(sends->oldest + i) % sends->ring.count];
        uint64_t receives = map_count(&received, hash_of(send));
        have_met |= receives == 1 && map_count(&sent, hash_of(send)) == 1;
        if (have_met && !receives)
            status = array_push(unanswered, *send);
    }
    map_free(&sent);
    map_free(&received);
    return status;
}

static bool has_channel(const remaining_messages *list, const struct remaining_message *wanted)
{
    ARRAY_EACH (message, *list)
        if (message->comm == wanted->comm && message->tag == wanted->tag)
            return true;
    return false;
}

/* If some of the items make up `wanted`, it moves them to the front. */
static bool choose(struct remaining_message *items, size_t count, struct message_sum wanted,
                   uint64_t *trials)
{
    if (!wanted.count)
        return !(wanted.sum & EDGE_SUM_MASK);
    for (size_t i = 0; wanted.count <= count - i && *trials; i++) {
        --*trials;
        if (choose(items + i + 1, count - i - 1, without(wanted, &items[i]), trials)) {
            memmove(items, items + i, wanted.count * sizeof *items);
            return true;
        }
    }
    return false;
}

/* Adds the open sends with those flags that, with all in `found`, make up the difference. */
static trace_status complete(const struct remainder_search *search, uint32_t flags,
                             struct message_sum wanted, remaining_messages *found, bool *is_whole)
{
    enum { MOST_CHOSEN = 2 * JOURNAL_MAX_AWAITED };
    remaining_messages candidates = {0};
    trace_status status = TRACE_OK;
    ARRAY_EACH (message, *found)
        wanted = without(wanted, message);
    if (wanted.count > MOST_CHOSEN)
        return TRACE_OK;
    ARRAY_EACH (send, search->open)
        if (status == TRACE_OK && (send->flags & flags) == flags && !has_channel(found, send))
            status = array_push(&candidates, *send);
    *is_whole = choose(candidates.items, candidates.count, wanted, &(uint64_t){MOST_TRIALS});
    for (size_t i = 0; *is_whole && i < wanted.count && status == TRACE_OK; i++)
        status = array_push(found, candidates.items[i]);
    array_free(&candidates);
    return status;
}

/* Leaves `found` empty unless it is the whole remainder. */
static trace_status find_whole(const struct remainder_search *search, struct message_sum difference,
                               const remaining_messages *unanswered, remaining_messages *found,
                               bool *is_whole)
{
    for (unsigned way = 0; way < 4 && !*is_whole; way++) {
        for (size_t i = 0; way < 2 && i < unanswered->count; i++)
            TRACE_TRY(array_push(found, unanswered->items[i]));
        TRACE_TRY(complete(search, way % 2 ? 0 : OPERATION_AWAITED, difference, found, is_whole));
        found->count = *is_whole ? found->count : 0;
    }
    return TRACE_OK;
}

/*
 * Where some remaining messages were totalled, no set fits. A send that a call waits for is then
 * taken to remain if that call waits for nothing else, as a blocking send is. To be unanswered is
 * not enough: its receive may have been posted before the latest calls, or out of order.
 */
static trace_status find_sole(const struct remainder_search *search, remaining_messages *found)
{
    ARRAY_EACH (send, search->open)
        if (send->flags & OPERATION_SOLE)
            TRACE_TRY(array_push(found, *send));
    return TRACE_OK;
}

trace_status remainder_find(const struct remainder_search *search,
                            const struct message_sum *difference, remaining_messages *found,
                            bool *is_whole)
{
    remaining_messages unanswered = {0};
    *is_whole = false;
    trace_status status = list_unanswered(search, &unanswered);
    if (status == TRACE_OK && difference)
        status = find_whole(search, *difference, &unanswered, found, is_whole);
    if (status == TRACE_OK && !*is_whole)
        status = find_sole(search, found);
    array_free(&unanswered);
    return status;
}

void remainder_free(struct remainder_search *search)
{
    array_free(&search->sends.ring);
    array_free(&search->receives.ring);
    array_free(&search->open);
}
