#include "trace/merge/alignment/receives.h"

enum { LEAST_LIMIT = 256, MOST_HELD = 1 << 14 };

bool receives_end_out_of_order(struct receive_queue *queue, const struct queued_receive *receive)
{
    struct queued_receive *receives = queue->receives.items;
    size_t low = queue->first, count = queue->receives.count;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (receives[middle].request < receive->request)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || receives[low].request != receive->request ||
        receives[low].sender != RECEIVE_OPEN)
        return false;
    receives[low] = *receive;
    while (queue->first < count && receives[queue->first].sender != RECEIVE_OPEN)
        receives_log(queue, &receives[queue->first++]);
    if (queue->first == count)
        queue->first = queue->receives.count = 0;
    return true;
}

static uint64_t envelope_key(uint32_t comm, uint32_t peer, uint32_t tag)
{
    return hash_combine(comm, (uint64_t)peer << 32 | tag);
}

static bool any_could_precede(const struct map *open, const struct queued_receive *receive)
{
    for (unsigned wildcards = 0; wildcards < 4; wildcards++)
        if (map_get(open, envelope_key(receive->comm, wildcards & 1 ? JOURNAL_ANY : receive->peer,
                                       wildcards & 2 ? JOURNAL_ANY : receive->tag)) != MAP_ABSENT)
            return true;
    return false;
}

trace_status receives_release(struct receive_queue *queue, bool all)
{
    struct queued_receive *receives = queue->receives.items;
    struct map open = {0};
    size_t kept = 0, held = 0, completed_end = queue->receives.count;
    while (completed_end > queue->first && receives[completed_end - 1].sender == RECEIVE_OPEN)
        completed_end--;
    trace_status status = TRACE_OK;
    for (size_t i = queue->first; i < queue->receives.count && status == TRACE_OK; i++) {
        const struct queued_receive receive = receives[i];
        bool is_open = receive.sender == RECEIVE_OPEN;
        if (is_open && !all && i < completed_end)
            status = map_put(&open, envelope_key(receive.comm, receive.peer, receive.tag), 0);
        if (is_open || (receive.sender != RECEIVE_IGNORED && any_could_precede(&open, &receive))) {
            receives[kept++] = receive;
            held += !is_open;
        } else {
            receives_log(queue, &receive);
        }
    }
    map_free(&open);
    queue->first = 0;
    queue->receives.count = kept;
    queue->limit = 2 * kept + LEAST_LIMIT;
    if (status != TRACE_OK || held <= MOST_HELD + (kept - held))
        return status;
    /* Logged too soon, they pair with earlier sends than their own, which proves less. */
    queue->pass->is_inexact = true;
    return receives_release(queue, true);
}
