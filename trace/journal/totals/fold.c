#include <string.h>

#include "trace/journal/cursor.h"
#include "trace/journal/totals/folding.h"
#include "trace/journal/totals/literals.h"

#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))
#define SELDOM(condition) __builtin_expect(!!(condition), 0)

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
    fold->is_broken = size > JOURNAL_MAX_RECORDS_SIZE;
    fold->at = fold->records = (const uint8_t *)(block + 1);
    fold->end = fold->records + (fold->is_broken ? 0 : size);
    fold->entry_count = FOLD_FIRST_LITERAL;
    fold->thread_bits = (uint64_t)block->thread << JOURNAL_REQUEST_BITS;
    fold->completed[0] = fold->completed[1] = 0;
}

/*
 * `at` is after the zero head. Returns NULL if the literal is malformed. It is not counted as one
 * of the block's yet, so that a reader can still turn back.
 */
static OUT_OF_LINE struct fold_entry *parse_literal(struct totals_fold *fold, const uint8_t *at)
{
    struct span bytes = {at, fold->end};
    struct parsed_literal literal;
    if (!literal_read(&bytes, &literal))
        return NULL;
    struct fold_entry *entry = &fold->entries[fold->entry_count];
    entry->has_delta =
        literal.kind == JOURNAL_NEXT_ISEND_DONE || literal.kind == JOURNAL_NEXT_IRECV_DONE;
    entry->kind = entry->has_delta ? literal.kind - JOURNAL_NEXT_ISEND_DONE + JOURNAL_ISEND_DONE
                                   : literal.kind;
    entry->begin = at - fold->records;
    entry->end = bytes.at - fold->records;
    entry->data_size = literal.data.end - literal.data.at;
    entry->count = entry->site = 0;
    memcpy(entry->fields, literal.fields, sizeof entry->fields);
    fold_prepare_entry(entry);
    return entry;
}

void fold_add_segment(struct totals_fold *fold, uint32_t from, uint32_t to, uint64_t count,
                      uint64_t ticks)
{
    const struct totals_site a = fold_site_of(fold, from), b = fold_site_of(fold, to);
    fold_add(fold->totals, TOTALS_SEGMENT,
             FOLD_LIST(a.function, a.address, a.path, b.function, b.address, b.path),
             FOLD_LIST(count, ticks));
}

static OUT_OF_LINE void flush_segment(struct totals_fold *fold, struct fold_segment *segment)
{
    if (segment->count)
        fold_add_segment(fold, segment->key >> 16, segment->key & 0xffff, segment->count,
                         segment->ticks);
    *segment = (struct fold_segment){0};
}

/* Two neighbouring cells serve each key, and the second is the one to give way. */
static OUT_OF_LINE struct fold_segment *find_other_segment(struct totals_fold *fold, size_t cell,
                                                           uint32_t key)
{
    struct fold_segment *first = &fold->segments[cell];
    struct fold_segment *segment = first->count ? &fold->segments[cell ^ 1] : first;
    if (segment->key != key)
        flush_segment(fold, segment);
    segment->key = key;
    return segment;
}

INLINE void count_segment(struct totals_fold *fold, uint32_t from, uint32_t to, uint64_t ticks)
{
    uint32_t key = from << 16 | to, cell = key * 0x9e3779b1 >> (32 - FOLD_SEGMENT_BITS);
    struct fold_segment *segment = &fold->segments[cell];
    if (SELDOM(segment->key != key))
        segment = find_other_segment(fold, cell, key);
    segment->count++;
    segment->ticks += ticks;
}

INLINE uint64_t find_request(struct totals_fold *fold, const struct fold_entry *entry)
{
    if (entry->has_delta)
        return fold->completed[entry->kind == JOURNAL_IRECV_DONE] += entry->each.step;
    uint64_t field = entry->fields[0];
    return field & 1 ? field >> 1 : fold->thread_bits | (fold->state->posted - field / 2);
}

INLINE void post(struct totals_fold *fold, uint32_t entry, uint32_t site, uint64_t time)
{
    fold->posts[++fold->state->posted - fold->first_post] = (struct fold_post){time, entry, site};
    fold->open_posts++;
}

INLINE void complete(struct totals_fold *fold, const struct fold_entry *entry, uint32_t site,
                     bool is_receive)
{
    uint64_t request = find_request(fold, entry);
    uint64_t index = request - fold->thread_bits - fold->first_post;
    if (SELDOM(index >= fold->state->posted + 1 - fold->first_post || !fold->posts[index].entry)) {
        fold_end_request(fold, entry, request, site);
        return;
    }
    fold->posts[index].entry = 0;
    fold->open_posts--;
    if (is_receive) {
        struct fold_entry *poster = &fold->entries[fold->posts[index].site];
        poster->calls.bytes += entry->each.bytes;
        poster->calls.tiny += entry->each.bytes < TOTALS_TINY_BELOW;
    }
}

/* A record whose action is below ACTION_ENTER, in a call at `site`. Returns its marks. */
INLINE uint64_t take_call_record(struct totals_fold *fold, struct fold_entry *entry, uint32_t index,
                                 struct fold_entry *call, uint32_t site, uint64_t entered)
{
    unsigned action = entry->action;
    if (action <= ACTION_COUNT_BY_SITE) {
        if (action == ACTION_COUNT_BY_SITE && SELDOM(entry->site != site)) {
            fold_flush_entry(fold, entry);
            entry->site = site;
        }
        if (entry->posts)
            post(fold, index, site, entered);
        call->calls.bytes += entry->each.bytes;
    } else if (action == ACTION_POLLS) {
        call->calls.polls += entry->each.step;
        return 0;
    } else {
        complete(fold, entry, site, action == ACTION_COMPLETE_RECEIVE);
    }
    entry->count++;
    return entry->each.marks;
}

/*
 * Moves past a head that is even, and its literal if it has one. Returns the index of its entry, or
 * 0 if the record is malformed or has no action from `lowest` to `highest`.
 */
INLINE uint32_t read_entry(struct totals_fold *fold, uint64_t head, const uint8_t **at,
                           unsigned lowest, unsigned highest)
{
    uint64_t index = head / 2 + FOLD_FIRST_LITERAL - 1;
    if (SELDOM(!head)) {
        const struct fold_entry *entry = parse_literal(fold, *at);
        if (!entry || entry->action < lowest || entry->action > highest)
            return 0;
        *at = fold->records + entry->end;
        return fold->entry_count++;
    }
    if (SELDOM(index >= fold->entry_count))
        return 0;
    unsigned action = fold->entries[index].action;
    return SELDOM(action < lowest || action > highest) ? 0 : index;
}

/*
 * The fast path: whole calls that follow each other, and have only the usual records. It stops
 * before any other record, if need be inside a call. No record that begins before `end` can be cut
 * off in its head or ticks.
 */
static void take_plain_calls(struct totals_fold *fold, const uint8_t *end)
{
    struct totals_state *state = fold->state;
    const uint8_t *at = fold->at;
    uint64_t now = state->time, before = state->last_ticks;
    uint32_t last = fold->last_call;
    while (at < end) {
        const uint8_t *next = at;
        uint64_t head = varint_read_padded(&next);
        uint32_t site = head & 1 ? 0 : read_entry(fold, head, &next, ACTION_ENTER, ACTION_ENTER);
        if (SELDOM(!site))
            break;
        if (SELDOM(next >= end)) { /* a literal has led there */
            fold->entry_count -= !head;
            break;
        }
        uint64_t ticks = varint_read_padded(&next), marks = 0;
        struct fold_entry *call = &fold->entries[site];
        const uint8_t *records = at = next;
        now += ticks;
        call->count++;
        count_segment(fold, last, site, before + ticks);
        before = 0;
        last = site;
        for (;; at = next) {
            head = SELDOM(at >= end) ? UINT64_MAX - 1 : varint_read_padded(&next);
            if (head & 1)
                break;
            uint32_t index = read_entry(fold, head, &next, ACTION_COUNT, ACTION_POLLS);
            if (SELDOM(!index)) {
                fold->at = at;
                fold->last_call = site;
                fold->piece_begin = state->time = now;
                state->last_ticks = 0;
                fold_push_call(fold, site, marks, records);
                return;
            }
            marks += take_call_record(fold, &fold->entries[index], index, call, site, now);
        }
        at = next;
        ticks = head >> 1;
        if (SELDOM(now + ticks > fold->bin_end))
            fold_cross_bins(fold, now, now + ticks);
        now += ticks;
        fold->stretch.mpi += ticks;
        call->calls.ticks += ticks;
        fold_end_call(call, ticks, now, marks);
    }
    if (at != fold->at) {
        fold->at = at;
        fold->last_call = last;
        fold->piece_begin = state->last_left = state->time = now;
        state->last_ticks = 0;
    }
}

void fold_revisit_call(struct totals_fold *fold, fold_visitor *visit, const void *argument)
{
    const uint8_t *begin = fold_top(fold)->records;
    uint32_t first_literal = fold->entry_count;
    while (first_literal > FOLD_FIRST_LITERAL &&
           fold->records + fold->entries[first_literal - 1].begin > begin)
        first_literal--;
    /* The first round only counts back to the number of the call's first request. */
    uint64_t request = fold->state->posted;
    for (int round = 0; round < 2; round++) {
        uint32_t literal = first_literal;
        size_t depth = 0;
        for (const uint8_t *at = begin; at < fold->at;) {
            uint64_t head = varint_read_padded(&at);
            if (head & 1) {
                depth -= depth > 0;
                continue;
            }
            struct fold_entry *entry =
                &fold->entries[head ? head / 2 + FOLD_FIRST_LITERAL - 1 : literal++];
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

static void take_untimed_record(struct totals_fold *fold, uint32_t index)
{
    struct fold_entry *entry = &fold->entries[index];
    const struct fold_frame *top = fold_top(fold);
    struct totals_frame *call = top->call ? fold_frame_at(fold, top->call) : NULL;
    bool is_own = call && top->call == fold->state->depth && !call->deeper;
    bool completes = entry->kind == JOURNAL_CANCELLED || entry->kind == JOURNAL_ABANDONED ||
                     entry->kind == JOURNAL_IO_DONE;
    if (entry->kind < JOURNAL_SEND || entry->kind >= JOURNAL_FUNCTION) {
        fold_take_other_record(fold, entry);
    } else if (!is_own) { /* its ENTER was lost, but the requests' numbers must stay right */
        if (entry->posts)
            fold->posts[++fold->state->posted - fold->first_post].entry = 0;
        if (entry->has_delta)
            find_request(fold, entry);
    } else if (entry->action == ACTION_OTHER) {
        fold_take_rare_record(fold, entry, completes ? find_request(fold, entry) : 0);
    } else {
        struct fold_entry *site = &fold->entries[top->site];
        uint64_t marks = take_call_record(fold, entry, index, site, top->site, call->entered);
        site->calls.tiny += marks % MARK_COMPLETES;
        call->learnt |= marks - marks % MARK_COMPLETES;
    }
}

/* The slow path. Returns false if the record is malformed. */
static bool take_record(struct totals_fold *fold)
{
    const uint8_t *at = fold->at;
    uint64_t head = varint_read_padded(&at), ticks = head >> 1;
    uint32_t index = head & 1 ? 0 : read_entry(fold, head, &at, ACTION_COUNT, ACTION_OTHER);
    struct fold_entry *entry = &fold->entries[index];
    bool is_timed = head & 1 || entry->kind < JOURNAL_FIRST_UNTIMED;
    if (index && is_timed)
        ticks = varint_read_padded(&at);
    if ((!index && !(head & 1)) || at > fold->end)
        return false;
    fold->at = at;
    if (!is_timed) {
        take_untimed_record(fold, index);
        return true;
    }
    fold_advance(fold, fold->state->time + ticks);
    if (index && !journal_opens_frame(entry->kind))
        fold_take_other_record(fold, entry);
    fold_end_attachments(fold, index && entry->kind == JOURNAL_ENTER ? index : 0);
    if (!index || entry->kind != JOURNAL_FILE_CALL)
        fold->state->file_call.is_open = false;
    if (!index)
        fold_leave(fold);
    else if (journal_opens_frame(entry->kind))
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
            take_plain_calls(fold, fast_end);
        if (fold->at < end)
            fold->is_broken = !take_record(fold);
    }
}

static void flush_sums(struct totals_fold *fold)
{
    for (size_t i = 0; i < COUNT_OF(fold->segments); i++)
        if (fold->segments[i].key)
            flush_segment(fold, &fold->segments[i]);
    for (size_t i = 0; i < fold->entry_count; i++)
        if (fold->entries[i].count || fold->entries[i].kind == JOURNAL_ENTER)
            fold_flush_entry(fold, &fold->entries[i]);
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
    fold->first_post = state->posted + 1;
    take_records(fold, offset < fold->end - fold->records ? fold->records + offset : fold->end);
    fold_end_transfers(fold);
    fold_keep_open_requests(fold);
    fold_suspend_frames(fold);
    flush_sums(fold);
    fold->stretch.end = state->time;
    fold->stretch.losses += fold->is_broken;
    if (stretch)
        totals_stretch_add(stretch, &fold->stretch);
    return !fold->is_broken;
}
