#include "pmpi/sources/openmp/totals.h"

#include "pmpi/record/call.h"

enum { USUAL_TOTAL_SIZE = 30 };

/* A thread's number takes three bytes at most, and the ticks of one span four. */
_Static_assert(VARINT_MAX_SIZE + TEAM_MOST_MEMBERS * 11 <= STREAM_MAX_DATA, "a team fits");

/* Programs repeat themselves, so the search starts after the total that was found last. */
struct total *totals_search(struct tiny_totals *totals, struct total_list *list,
                            const struct total_key *key, uint64_t first)
{
    uint32_t at = totals->last_found;
    for (uint32_t left = totals->count - list->start; left; left--) {
        if (++at < list->start || at >= totals->count)
            at = list->start;
        if (total_has_key(&totals->items[at], key))
            return &totals->items[totals->last_found = at];
    }
    if (!totals_has_any(totals, list))
        list->first = first;
    struct total *total = &totals->items[totals->last_found = totals->count++];
    total->key = *key;
    total->serial = ++totals->last_serial;
    total->count = total->ticks = 0;
    total->first = first;
    total->share = (struct share){0};
    total->team = NULL;
    return total;
}

void totals_start_team(struct tiny_totals *totals, struct total *total, struct openmp_team *team,
                       uint32_t size)
{
    total->team = team;
    total->sums = (void *)(totals->sums + totals->sum_words);
    totals->sum_words += totals_words_of_team(size);
    team_start_sums(team, total->sums, size);
}

void totals_move_out(struct tiny_totals *totals, const struct total_list *top,
                     struct total_list *below, uint64_t first)
{
    const struct total *end = totals->items + totals->count;
    totals_drop(totals, top);
    for (const struct total *next = totals->items + top->start; next < end; next++) {
        struct total moved = *next; /* a new one may take its place */
        struct total *total = totals_search(totals, below, &moved.key, first);
        total->count += moved.count;
        total->ticks += moved.ticks;
        total->last = moved.last;
        share_add(&total->share, moved.share);
    }
}

static uint8_t *put_member(uint8_t *at, uint32_t thread, struct share share)
{
    return varint_put(varint_put(varint_put(at, thread), share.work), share.lock_wait);
}

/* Returns the end. */
static uint8_t *put_members(uint8_t *at, const struct total *total, uint32_t own_thread)
{
    if (!total->team)
        return put_member(varint_put(at, total->share.work), own_thread, total->share);
    team_add_pending(total->team);
    const struct share_sums *sums = total->sums;
    at = varint_put(at, sums->longest_work);
    for (uint32_t i = 0; i < sums->size; i++)
        at = put_member(at, sums->members[i].thread, sums->members[i].share);
    return at;
}

/* They get the earliest time that they can have, so those of a closing barrier precede the join. */
uint32_t totals_write(struct tiny_totals *totals, const struct total_list *list,
                      struct thread *thread)
{
    struct stream *stream = &thread->calls;
    if (thread->polled_function)
        call_close_polls(thread);
    uint64_t time = list->last > stream->time ? list->last : stream->time;
    for (uint32_t i = list->start; i < totals->count; i++) {
        const struct total *total = &totals->items[i];
        const struct total_key *key = &total->key;
        uint8_t *data = key->kind == JOURNAL_FORK ? totals->data : NULL;
        size_t size = data ? put_members(data, total, thread->number) - data : 0;
        stream_put_data(stream, JOURNAL_TOTALS, time,
                        FIELDS(key->kind, key->fields[0], key->fields[1], key->fields[2],
                               total->count, total->ticks, time - total->first, time - total->last),
                        data, size);
    }
    uint32_t bytes = (totals->count - list->start) * USUAL_TOTAL_SIZE;
    totals_drop(totals, list);
    return bytes;
}
