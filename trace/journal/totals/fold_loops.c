/*
 * Folds the rounds of a loop: plain calls that repeat in all but their times, and that complete the
 * requests which they post. It looks ahead for such a loop. In each further round it then only
 * compares the bytes and adds up the ticks, and at the end it counts all else once for all rounds.
 */
#include <string.h>

#include "trace/journal/totals/folding.h"

enum {
    FEWEST_CALLS = 8, /* in a round. A shorter loop counts as several of its own rounds */
    /* After a search, so many bytes pass before the next, and more if that one gained little. */
    LEAST_DISTANCE = 512,
    SEARCH_COST = 8,
};

/* The first bytes of `size`, up to a word. */
static uint64_t mask_of(size_t size)
{
    return size < sizeof(uint64_t) ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

static uint64_t word_at(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* Returns NULL for a literal. Those are new, and so no part of a loop. */
static struct fold_entry *read_repeat(struct totals_fold *fold, const uint8_t **at)
{
    uint64_t head = varint_read_padded(at), index = head / 2 - 1;
    return head & 1 || index >= fold->literals || fold->is_unparsed[index]
               ? NULL
               : fold_literal_at(fold, index);
}

enum call_outcome { CALL_LISTED, CALL_ENDS_EARLIER_REQUEST, CALL_NOT_PLAIN };

/* Follows the requests as the fold would. */
static enum call_outcome list_record(struct fold_loop *loop, struct loop_progress *progress,
                                     struct fold_entry *entry, struct loop_call *call)
{
    struct fold_entry *site = call->site;
    if (!entry || entry->action > ACTION_POLLS || progress->records == FOLD_LOOP_RECORDS)
        return CALL_NOT_PLAIN;
    if (entry->posts) {
        loop->posters[progress->posts++] = call->site;
        progress->open++;
    } else if (entry->action == ACTION_COMPLETE) {
        if (!entry->has_delta && entry->fields[0] & 1)
            return CALL_NOT_PLAIN;
        uint64_t index =
            entry->has_delta
                ? (progress->completed[entry->kind % 2] += entry->each.step) - loop->first_request
                : progress->posts - 1 - entry->fields[0] / 2;
        if (index >= progress->posts || !loop->posters[index])
            return CALL_ENDS_EARLIER_REQUEST;
        site = loop->posters[index];
        loop->posters[index] = NULL;
        progress->open--;
        call->completes = true;
    }
    loop->records[progress->records++] = (struct loop_record){entry, site};
    return CALL_LISTED;
}

static enum call_outcome list_call(struct totals_fold *fold, struct loop_progress *progress,
                                   struct loop_call *call, const uint8_t *end)
{
    const uint8_t *at = progress->at;
    enum call_outcome outcome = CALL_LISTED;
    struct fold_entry *site = at < end ? read_repeat(fold, &at) : NULL;
    if (!site || site->action != ACTION_ENTER || at - progress->at > (int)sizeof call->head)
        return CALL_NOT_PLAIN;
    *call = (struct loop_call){.site = site, .head_size = at - progress->at};
    call->head_mask = mask_of(call->head_size);
    call->head = word_at(progress->at) & call->head_mask;
    varint_read_padded(&at);
    for (call->body = at; at < end && !(*at & 1) && outcome != CALL_NOT_PLAIN;) {
        enum call_outcome own = list_record(&fold->loop, progress, read_repeat(fold, &at), call);
        outcome = own > outcome ? own : outcome;
    }
    if (at >= end || outcome == CALL_NOT_PLAIN)
        return CALL_NOT_PLAIN;
    call->body_size = at - call->body;
    /* The lowest bit of the byte after the body tells that the call is left there. */
    call->body_mask = mask_of(call->body_size) | (mask_of(call->body_size) + 1);
    call->body_start = word_at(call->body) & call->body_mask;
    varint_read_padded(&at);
    progress->at = at;
    return outcome;
}

/*
 * Lists the calls ahead, and returns how many. A loop's round cannot begin between the post and the
 * end of a request, so the list starts anew after a call that ends one from before it.
 */
static size_t list_calls(struct totals_fold *fold, const uint8_t *end)
{
    struct fold_loop *loop = &fold->loop;
    struct loop_progress progress = {fold->at, {fold->completed[0], fold->completed[1]}, 0, 0, 0};
    size_t count = 0;
    loop->first_request = fold->first_post + fold->post_count;
    for (size_t seen = 0;; seen++) {
        loop->before[count] = progress;
        enum call_outcome outcome = seen < FOLD_LOOP_CALLS
                                        ? list_call(fold, &progress, &loop->calls[count], end)
                                        : CALL_NOT_PLAIN;
        if (outcome == CALL_NOT_PLAIN)
            return count;
        count++;
        if (outcome == CALL_ENDS_EARLIER_REQUEST) {
            loop->first_request += progress.posts;
            count = progress.records = progress.posts = progress.open = 0;
        }
    }
}

static bool are_alike(const struct loop_call *a, const struct loop_call *b)
{
    return a->site == b->site && a->body_size == b->body_size && a->body_start == b->body_start &&
           (a->body_size <= sizeof a->body_start || memcmp(a->body, b->body, a->body_size) == 0);
}

/* Whether the list repeats after so many calls, and each round does the same to its requests. */
static bool is_round(const struct fold_loop *loop, size_t length, size_t count)
{
    const struct loop_progress *first = &loop->before[0], *second = &loop->before[length];
    if (second->open)
        return false;
    for (size_t i = 0; i < COUNT_OF(first->completed); i++)
        if (second->completed[i] != first->completed[i] &&
            second->completed[i] != first->completed[i] + second->posts)
            return false;
    size_t alike = length;
    while (alike < count && are_alike(&loop->calls[alike], &loop->calls[alike - length]))
        alike++;
    return alike == count;
}

const uint8_t *fold_find_loop(struct totals_fold *fold, const uint8_t *end)
{
    struct fold_loop *loop = &fold->loop;
    size_t count = list_calls(fold, end);
    loop->next_search = loop->before[count].at - fold->records + LEAST_DISTANCE +
                        SEARCH_COST * (loop->before[count].at - fold->at);
    for (loop->length = FEWEST_CALLS; 2 * loop->length <= count; loop->length++)
        if (is_round(loop, loop->length, count))
            return loop->before[loop->length].at;
    return NULL;
}

struct call_ticks {
    uint64_t before, within;
};

/* Moves past the next call if it is like that one. */
INLINE bool read_call(const struct loop_call *call, const uint8_t **at, struct call_ticks *ticks)
{
    const uint8_t *next = *at + call->head_size;
    if (SELDOM(((uint32_t)word_at(*at) & call->head_mask) != call->head))
        return false;
    ticks->before = varint_read_padded(&next);
    if (SELDOM((word_at(next) & call->body_mask) != call->body_start) ||
        (SELDOM(call->body_size >= sizeof call->body_start) &&
         (memcmp(next, call->body, call->body_size) != 0 || !(next[call->body_size] & 1))))
        return false;
    next += call->body_size;
    ticks->within = varint_read_padded(&next) >> 1;
    *at = next;
    return true;
}

/* For a round that proved different at the call `end`. */
static void take_back(struct fold_loop *loop, const uint8_t *at, const struct loop_call *end)
{
    struct call_ticks ticks;
    for (struct loop_call *call = loop->calls; call < end && read_call(call, &at, &ticks); call++) {
        call->before -= ticks.before;
        call->ticks -= ticks.within;
    }
}

/* Counts the MPI time of the round at `fold->at`, in which a bin ends. */
static OUT_OF_LINE void share_among_bins(struct totals_fold *fold)
{
    const uint8_t *at = fold->at;
    uint64_t now = fold->state->time;
    struct call_ticks ticks;
    for (size_t i = 0; i < fold->loop.length && read_call(&fold->loop.calls[i], &at, &ticks); i++)
        fold_pass_call(fold, now += ticks.before + ticks.within, ticks.within);
}

/* Returns false if the next calls are no round. The longest of them may have been noted even so. */
INLINE bool take_round(struct totals_fold *fold)
{
    struct fold_loop *loop = &fold->loop;
    const uint8_t *at = fold->at;
    uint64_t now = fold->state->time, mpi = 0;
    struct loop_call *call = loop->calls, *end = call + loop->length;
    do {
        struct call_ticks ticks;
        if (!read_call(call, &at, &ticks)) {
            take_back(loop, fold->at, call);
            return false;
        }
        call->before += ticks.before;
        call->ticks += ticks.within;
        mpi += ticks.within;
        fold_end_call(call->site, ticks.within, now += ticks.before + ticks.within, 0);
    } while (++call < end);
    if (SELDOM(now > fold->bin_end))
        share_among_bins(fold);
    else
        fold->stretch.mpi += mpi;
    fold->at = at;
    fold->state->time = now;
    return true;
}

static void count_rounds(struct totals_fold *fold, uint64_t rounds)
{
    const struct fold_loop *loop = &fold->loop;
    const struct loop_progress *first = &loop->before[0], *second = &loop->before[loop->length];
    for (const struct loop_call *call = loop->calls; call < loop->calls + loop->length; call++) {
        fold_begin_calls(fold, call->site, fold->last_call, rounds, call->before);
        fold->last_call = call->site;
        call->site->calls.ticks += call->ticks;
        call->site->calls.completing += call->completes ? call->ticks : 0;
    }
    for (size_t i = 0; i < second->records; i++)
        fold_count_records(fold, loop->records[i].entry, loop->records[i].site, rounds);
    for (size_t i = 0; i < COUNT_OF(fold->completed); i++)
        fold->completed[i] += rounds * (second->completed[i] - first->completed[i]);
    if (second->posts)
        fold_skip_requests(fold, rounds * second->posts);
    fold->piece_begin = fold->state->last_left = fold->state->time;
}

void fold_take_loop(struct totals_fold *fold, const uint8_t *end)
{
    struct fold_loop *loop = &fold->loop;
    ptrdiff_t longest_round =
        loop->before[loop->length].at - loop->before[0].at + loop->length * 2 * VARINT_MAX_SIZE;
    uint64_t rounds = 0;
    while (end - fold->at >= longest_round && take_round(fold))
        rounds++;
    if (rounds)
        count_rounds(fold, rounds);
    size_t soon = fold->at - fold->records + LEAST_DISTANCE;
    loop->next_search = soon > loop->next_search ? soon : loop->next_search;
}
