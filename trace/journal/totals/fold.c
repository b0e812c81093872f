#include <string.h>

#include "trace/journal/cursor.h"
#include "trace/journal/totals/folding.h"

enum { SHORT_HEADS = 0x80 / 2 - 1 }; /* so many literals are repeated by one byte */

size_t totals_fold_size(void)
{
    return sizeof(struct totals_fold);
}

struct totals_fold *totals_fold_create(void *memory, const struct totals_hooks *hooks)
{
    totals_fold_set_hooks(memory, hooks);
    return memory;
}

void totals_fold_set_hooks(struct totals_fold *fold, const struct totals_hooks *hooks)
{
    fold->hooks = hooks ? *hooks : (struct totals_hooks){0};
}

void totals_fold_start(struct totals_fold *fold, struct totals_state *state,
                       const struct journal_block *block, uint32_t size)
{
    fold->state = state;
    fold->block = block;
    fold->is_fresh = true;
    fold->is_broken = size > JOURNAL_MAX_RECORDS_SIZE || block->requests >> JOURNAL_REQUEST_BITS;
    fold->at = fold->records = (const uint8_t *)(block + 1);
    fold->end = fold->records + (fold->is_broken ? 0 : size);
    fold->literals = fold->loop.next_search = 0;
    memset(fold->by_head, 0, sizeof fold->by_head);
    fold->thread_bits = (uint64_t)block->thread << JOURNAL_REQUEST_BITS;
    fold->completed[0] = fold->completed[1] = 0;
}

INLINE const uint8_t *begin_of(const struct totals_fold *fold, size_t index)
{
    return fold->records + fold->literal_begins[index];
}

/* Returns NULL if the literal is malformed. */
static OUT_OF_LINE struct fold_entry *parse_literal(struct totals_fold *fold, size_t index)
{
    struct fold_entry *entry = fold_literal_at(fold, index);
    const uint8_t *at = begin_of(fold, index), *end = fold->end;
    unsigned kind = at[0], shape = at[1];
    fold->is_unparsed[index] = false;
    at += 2;
    memset(entry->fields, 0, sizeof entry->fields);
    for (size_t i = 0; i < shape / 2 && at <= end; i++) {
        uint64_t value = varint_read_padded(&at);
        if (i < JOURNAL_MAX_FIELDS)
            entry->fields[i] = value;
    }
    uint64_t size = shape & 1 && at <= end ? varint_read_padded(&at) : 0;
    if (!kind || at > end || size > (uint64_t)(end - at))
        return NULL;
    entry->has_delta = kind == JOURNAL_NEXT_ISEND_DONE || kind == JOURNAL_NEXT_IRECV_DONE;
    entry->kind = entry->has_delta ? kind - JOURNAL_NEXT_ISEND_DONE + JOURNAL_ISEND_DONE : kind;
    entry->end = at + size - fold->records;
    entry->data_size = size;
    fold_prepare_entry(entry);
    return entry;
}

struct fold_entry *fold_parse_entry(struct totals_fold *fold, struct fold_entry *entry)
{
    size_t index = entry - fold_literal_at(fold, 0);
    return fold->is_unparsed[index] ? parse_literal(fold, index) : entry;
}

static void flush_segment(struct totals_fold *fold, struct fold_segment *segment)
{
    const struct totals_site from = fold_site_of(&fold->entries[segment->key >> 16]);
    const struct totals_site to = fold_site_of(&fold->entries[segment->key & 0xffff]);
    fold_add(fold->totals, TOTALS_SEGMENT,
             FOLD_LIST(from.function, from.address, from.path, to.function, to.address, to.path),
             FOLD_LIST(segment->count, segment->ticks));
    *segment = (struct fold_segment){0};
}

OUT_OF_LINE void fold_change_last_call(struct totals_fold *fold, struct fold_entry *site,
                                       struct fold_entry *last)
{
    if (site->count) {
        uint32_t key = (site->site - fold->entries) << 16 | (site - fold->entries);
        size_t cell = key * 0x9e3779b1 >> (32 - FOLD_SEGMENT_BITS);
        /* Two neighbouring cells serve each key, and the second is the one to give way. */
        cell ^= fold->segments[cell].key && fold->segments[cell].key != key;
        struct fold_segment *segment = &fold->segments[cell];
        if (segment->key && segment->key != key)
            flush_segment(fold, segment);
        *segment = (struct fold_segment){key, segment->count + site->count,
                                         segment->ticks + site->calls.before};
        site->calls.others += site->count;
        site->calls.before = site->count = 0;
    }
    site->site = last;
}

INLINE uint64_t find_request(struct totals_fold *fold, const struct fold_entry *entry)
{
    if (!SELDOM(!entry->has_delta))
        return fold->completed[entry->kind % 2] += entry->each.step;
    uint64_t field = entry->fields[0];
    return field & 1 ? field >> 1 : fold->first_post + fold->post_count - 1 - field / 2;
}

/* A record in a call at `site`. Returns false, and does nothing, if its action is not plain. */
INLINE bool take_call_record(struct totals_fold *fold, struct fold_entry *entry,
                             struct fold_entry *site, uint64_t entered, uint64_t *completed)
{
    if (entry->action == ACTION_COMPLETE) {
        uint64_t request = find_request(fold, entry);
        struct fold_post *post = fold_find_post(fold, request);
        *completed |= entry->each.completes;
        if (post) {
            fold_count_records(fold, entry, fold_end_post(fold, post), 1);
        } else {
            fold_end_request(fold, entry, request, site);
            entry->count++;
        }
        return true;
    }
    if (SELDOM(entry->action > ACTION_POLLS))
        return false;
    if (entry->posts)
        fold->posts[fold->post_count++] = (struct fold_post){entry, site, entered};
    fold_count_records(fold, entry, site, 1);
    return true;
}

/*
 * Moves past a head that is even, and its literal if it has one. Returns NULL if the record is
 * malformed. A reader that turns back from a literal must take it off fold->literals.
 */
INLINE struct fold_entry *read_entry(struct totals_fold *fold, const uint8_t **at)
{
    uint64_t index = varint_read_padded(at) / 2 - 1;
    if (!SELDOM(index >= fold->literals))
        return SELDOM(fold->is_unparsed[index]) ? parse_literal(fold, index)
                                                : fold_literal_at(fold, index);
    fold->literal_begins[fold->literals] = *at - fold->records;
    struct fold_entry *entry = index == UINT64_MAX ? parse_literal(fold, fold->literals) : NULL;
    if (entry) {
        *at = fold->records + entry->end;
        if (++fold->literals <= SHORT_HEADS)
            fold->by_head[2 * fold->literals] = entry;
    }
    return entry;
}

/* Makes a record that read_entry() has read from `at` the next again. */
static OUT_OF_LINE void turn_back(struct totals_fold *fold, const uint8_t *at)
{
    fold->at = at;
    if (fold->literals && begin_of(fold, fold->literals - 1) > at)
        fold->literals--;
}

/* Takes a call's records from `at` on, and returns where it met its leave or one that is not plain.
 */
INLINE const uint8_t *take_plain_records(struct totals_fold *fold, const uint8_t *at,
                                         const uint8_t *end, struct fold_entry *site,
                                         uint64_t entered, uint64_t *completed)
{
    for (const uint8_t *next; !SELDOM(at >= end) && !(*at & 1); at = next) {
        struct fold_entry *entry = fold->by_head[*at];
        next = at + 1;
        if (SELDOM(!entry)) {
            if (!*at && fold->literals >= SHORT_HEADS &&
                (next = fold_take_unparsed(fold, at, site, entered))) {
                *completed |=
                    at[1] == JOURNAL_NEXT_IRECV_DONE ? COMPLETED_ANY | COMPLETED_COMMUNICATION : 0;
                continue;
            }
            next = at;
            entry = read_entry(fold, &next);
        }
        if (SELDOM(!entry) || SELDOM(!take_call_record(fold, entry, site, entered, completed)))
            break;
    }
    return at;
}

/*
 * The fast path: whole calls that begin before `until`, and have only plain records. It stops
 * before any other record, if need be inside a call. No record that begins before `end` can be cut
 * off in its head or ticks. Returns whether it has come to `until`, between two calls.
 */
static OUT_OF_LINE bool take_plain_calls(struct totals_fold *fold, const uint8_t *until,
                                         const uint8_t *end)
{
    const uint8_t *at = fold->at;
    uint64_t now = fold->state->time, before = fold->state->last_ticks;
    struct fold_entry *last = fold->last_call;
    while (at < until) {
        const uint8_t *next = at + 1;
        struct fold_entry *site = fold->by_head[*at];
        if (SELDOM(!site)) {
            next = at;
            if (*at & 1 || !(site = read_entry(fold, &next)) || next >= end)
                break;
        }
        if (SELDOM(site->action != ACTION_ENTER))
            break;
        uint64_t ticks = varint_read_padded(&next), completed = 0;
        now += ticks;
        fold_begin_calls(fold, site, last, 1, before + ticks);
        before = 0;
        last = site;
        const uint8_t *records = next;
        at = take_plain_records(fold, records, end, site, now, &completed);
        if (SELDOM(at >= end) || SELDOM(!(*at & 1))) {
            turn_back(fold, at);
            fold->last_call = site;
            fold->piece_begin = fold->state->time = now;
            fold->state->last_ticks = 0;
            fold_push_call(fold, site, completed, records);
            return false;
        }
        ticks = varint_read_padded(&at) >> 1;
        now += ticks;
        fold_pass_call(fold, now, ticks);
        site->calls.ticks += ticks;
        fold_end_call(site, ticks, now, completed);
    }
    if (at != fold->at) {
        fold->last_call = last;
        fold->piece_begin = fold->state->last_left = fold->state->time = now;
        fold->state->last_ticks = 0;
    }
    turn_back(fold, at);
    return at >= until;
}

/* The same up to `end`, with searches for loops on the way. */
static void take_calls(struct totals_fold *fold, const uint8_t *end)
{
    while (fold->loop.next_search < (size_t)(end - fold->records)) {
        if (!take_plain_calls(fold, fold->records + fold->loop.next_search, end))
            return;
        const uint8_t *second_round = fold_find_loop(fold, end);
        if (second_round && !take_plain_calls(fold, second_round, end))
            return;
        if (second_round)
            fold_take_loop(fold, end);
    }
    take_plain_calls(fold, end, end);
}

void fold_revisit_call(struct totals_fold *fold, fold_visitor *visit, const void *argument)
{
    const uint8_t *begin = fold_top(fold)->records;
    size_t first_literal = fold->literals;
    while (first_literal && begin_of(fold, first_literal - 1) > begin)
        first_literal--;
    /* The first round only counts back to the call's first request. */
    uint64_t request = fold->first_post + fold->post_count - 1;
    for (int round = 0; round < 2; round++) {
        size_t literal = first_literal, depth = 0;
        for (const uint8_t *at = begin; at < fold->at;) {
            uint64_t head = varint_read_padded(&at);
            if (head & 1) {
                depth -= depth > 0;
                continue;
            }
            struct fold_entry *entry =
                fold_parse_entry(fold, fold_literal_at(fold, head ? head / 2 - 1 : literal++));
            at = head ? at : fold->records + entry->end;
            if (entry->kind < JOURNAL_FIRST_UNTIMED)
                varint_read_padded(&at);
            request += round ? entry->posts : -entry->posts;
            depth += journal_opens_frame(entry->kind);
            if (round && !depth)
                visit(fold, entry, request, argument);
        }
    }
}

static void take_untimed_record(struct totals_fold *fold, struct fold_entry *entry)
{
    const struct fold_frame *top = fold_top(fold);
    struct totals_frame *call = top->call ? fold_frame_at(fold, top->call) : NULL;
    bool is_own = call && top->call == fold->state->depth && !call->deeper;
    if (entry->kind < JOURNAL_SEND || entry->kind >= JOURNAL_FUNCTION) {
        fold_take_other_record(fold, entry);
    } else if (!is_own) { /* its ENTER was lost, but the requests' numbers must stay right */
        if (entry->posts) {
            fold->posts[fold->post_count++].entry = NULL;
            fold->ended_posts++;
        }
        if (entry->has_delta)
            find_request(fold, entry);
    } else if (!take_call_record(fold, entry, top->site, call->entered, &call->learnt)) {
        fold_take_rare_record(fold, entry, find_request(fold, entry));
    }
}

/* The slow path. Returns false if the record is malformed. */
static bool take_record(struct totals_fold *fold)
{
    const uint8_t *at = fold->at;
    bool is_leave = *at & 1;
    struct fold_entry *entry = is_leave ? NULL : read_entry(fold, &at);
    bool is_timed = !entry || entry->kind < JOURNAL_FIRST_UNTIMED;
    uint64_t ticks = is_timed ? varint_read_padded(&at) >> is_leave : 0;
    if ((!entry && !is_leave) || at > fold->end)
        return false;
    fold->at = at;
    if (!is_timed) {
        take_untimed_record(fold, entry);
        return true;
    }
    unsigned kind = entry ? entry->kind : 0;
    fold_advance(fold, fold->state->time + ticks);
    if (entry && !journal_opens_frame(kind))
        fold_take_other_record(fold, entry);
    fold_end_attachments(fold, kind == JOURNAL_ENTER ? entry : NULL);
    if (kind != JOURNAL_FILE_CALL)
        fold->state->file_call.is_open = false;
    if (!entry)
        fold_leave(fold);
    else if (journal_opens_frame(kind))
        fold_enter(fold, entry);
    return true;
}

static bool may_take_plain_calls(struct totals_fold *fold)
{
    const struct totals_state *state = fold->state;
    return !(state->usage.has_next | state->caller_count | state->file_call.is_open) &&
           state->depth < TOTALS_MAX_DEPTH && fold_is_computing(fold);
}

static void take_records(struct totals_fold *fold, const uint8_t *end)
{
    /* A head and ticks take no more than this, so the fast path need not check for them. */
    enum { MARGIN = 2 * VARINT_MAX_SIZE };
    const uint8_t *fast_end = end - fold->records > MARGIN ? end - MARGIN : fold->records;
    while (fold->at < end && !fold->is_broken) {
        if (may_take_plain_calls(fold))
            take_calls(fold, fast_end);
        if (fold->at < end)
            fold->is_broken = !take_record(fold);
    }
}

static void flush_if_used(struct totals_fold *fold, struct fold_entry *entry)
{
    if (entry->count || entry->kind == JOURNAL_ENTER)
        fold_flush_entry(fold, entry);
}

static void flush_sums(struct totals_fold *fold)
{
    for (size_t i = 0; i < FOLD_FIRST_LITERAL; i++)
        flush_if_used(fold, &fold->entries[i]);
    const bool *first = fold->is_unparsed, *end = first + fold->literals;
    for (const bool *at = first; (at = memchr(at, false, end - at)); at++)
        flush_if_used(fold, fold_literal_at(fold, at - first));
    for (size_t i = 0; i < COUNT_OF(fold->segments); i++)
        if (fold->segments[i].key)
            flush_segment(fold, &fold->segments[i]);
    fold_flush_gathered(fold);
    for (size_t i = 0; i < FOLD_FIRST_LITERAL; i++)
        fold->entries[i].kind = 0;
}

bool totals_fold_until(struct totals_fold *fold, uint32_t offset, struct totals *totals,
                       struct totals_stretch *stretch)
{
    struct totals_state *state = fold->state;
    if (!state->time)
        state->time = fold->block->time;
    fold->totals = totals;
    fold->stretch = (struct totals_stretch){.begin = state->time};
    fold_resume_frames(fold);
    if (fold->is_fresh)
        fold_reach_block(fold);
    fold->is_fresh = false;
    fold->first_post = fold->thread_bits + state->posted + 1;
    take_records(fold, offset < fold->end - fold->records ? fold->records + offset : fold->end);
    fold_end_transfers(fold);
    fold_skip_requests(fold, 0);
    fold_suspend_frames(fold);
    flush_sums(fold);
    fold->stretch.end = state->time;
    fold->stretch.losses += fold->is_broken;
    if (stretch)
        totals_stretch_add(stretch, &fold->stretch);
    return !fold->is_broken;
}
