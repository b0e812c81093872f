/* Follows a stream's time and its open calls, regions and constructs, and totals the last two. */
#include <string.h>

#include "trace/journal/cursor.h"
#include "trace/journal/totals/folding.h"

/* Regions leave this many frames to calls, since those of recursive functions can take any number.
 */
enum { KEPT_FOR_CALLS = 16 };

enum { TOTALS_COUNT = 4, TOTALS_TICKS }; /* fields of a TOTALS */

static bool is_region(unsigned kind)
{
    return kind == JOURNAL_REGION_ENTER || kind == JOURNAL_FUNCTION_ENTER;
}

static struct fold_times times_now(const struct totals_fold *fold)
{
    return (struct fold_times){fold->state->time - fold->stretch.unrecorded, fold->stretch.mpi,
                               fold->waiting};
}

static struct fold_times times_since(const struct totals_fold *fold, const struct fold_times *then)
{
    const struct fold_times now = times_now(fold);
    return (struct fold_times){now.recorded - then->recorded, now.mpi - then->mpi,
                               now.waiting - then->waiting};
}

/* Gives the time since the last change to the innermost region and the innermost construct. */
static void share_time(struct totals_fold *fold)
{
    const struct fold_times more = times_since(fold, &fold->shared);
    const struct fold_frame *top = fold_top(fold);
    struct fold_times *selves[] = {&fold->frames[top->region].self,
                                   &fold->frames[top->construct].self};
    for (size_t i = 0; i < COUNT_OF(selves); i++) {
        selves[i]->recorded += more.recorded;
        selves[i]->mpi += more.mpi;
        selves[i]->waiting += more.waiting;
    }
    fold->shared = times_now(fold);
}

/* Outside its own part, the thread that forked is starting the team or in the closing barrier. */
static bool is_waiting(struct totals_fold *fold)
{
    size_t depth = fold_top(fold)->construct;
    unsigned kind = depth ? fold_frame_at(fold, depth)->kind : 0;
    return kind == JOURNAL_WAIT_BEGIN || kind == JOURNAL_FORK;
}

bool fold_is_computing(struct totals_fold *fold)
{
    return !fold_top(fold)->call && !fold->state->is_paused && !is_waiting(fold);
}

static void flush_bin(struct totals_fold *fold)
{
    if (fold->totals)
        totals_add_bin(fold->totals, fold->bin_end - 1, 0,
                       (struct totals_bin){.mpi = fold->stretch.mpi - fold->binned_mpi});
    fold->binned_mpi = fold->stretch.mpi;
}

/* Bins only grow, so the end of a present one is safe. */
static void start_bin(struct totals_fold *fold, uint64_t time)
{
    fold->bin_end =
        fold->totals ? (time | ((UINT64_C(1) << fold->totals->bins.shift) - 1)) + 1 : UINT64_MAX;
}

void fold_cross_bins(struct totals_fold *fold, uint64_t begin, uint64_t end)
{
    flush_bin(fold);
    if (fold->totals)
        totals_add_time(fold->totals, begin, end, true);
    fold->binned_mpi += end - begin;
    start_bin(fold, end);
}

static void pass_unrecorded(struct totals_fold *fold, uint64_t time)
{
    if (fold->totals)
        totals_add_time(fold->totals, fold->state->time, time, false);
    fold->stretch.unrecorded += fold_excess(time, fold->state->time);
}

void fold_advance(struct totals_fold *fold, uint64_t time)
{
    struct totals_state *state = fold->state;
    size_t call = fold_top(fold)->call;
    uint64_t ticks = time - state->time;
    if (call) {
        if (time > fold->bin_end)
            fold_cross_bins(fold, state->time, time);
        fold->stretch.mpi += ticks;
        fold->frames[call].site->calls.ticks += ticks;
    } else if (state->is_paused) {
        pass_unrecorded(fold, time);
    } else {
        state->last_ticks += ticks;
        fold->waiting += is_waiting(fold) ? ticks : 0;
    }
    state->time = time;
}

static struct fold_entry *set_site(struct totals_fold *fold, size_t index,
                                   const struct totals_site *site)
{
    struct fold_entry *entry = &fold->entries[index];
    *entry = (struct fold_entry){.action = ACTION_ENTER,
                                 .kind = JOURNAL_ENTER,
                                 .fields = {site->function - 1, site->address, site->path}};
    return entry;
}

/* Sets up what goes with the state's frame at a depth. */
static struct fold_frame *start_frame(struct totals_fold *fold, size_t depth)
{
    const struct totals_frame *frame = fold_frame_at(fold, depth);
    struct fold_frame *own = &fold->frames[depth];
    *own = (struct fold_frame){
        .since = times_now(fold),
        .records = fold->at,
        .call = frame->kind == JOURNAL_ENTER ? depth : own[-1].call,
        .region = is_region(frame->kind) ? depth : own[-1].region,
        .construct = journal_opens_construct(frame->kind) ? depth : own[-1].construct};
    for (size_t outer = own[-1].region; is_region(frame->kind) && outer && !own->is_recursive;
         outer = fold->frames[outer - 1].region) {
        const struct totals_frame *other = fold_frame_at(fold, outer);
        own->is_recursive = other->kind == frame->kind && other->fields[0] == frame->fields[0];
    }
    return own;
}

void fold_resume_frames(struct totals_fold *fold)
{
    struct totals_state *state = fold->state;
    fold->waiting = fold->usage_mpi = fold->binned_mpi = 0;
    fold->shared = times_now(fold);
    start_bin(fold, state->time);
    fold->last_call = set_site(fold, FOLD_LAST_CALL, &state->last_call);
    fold->piece_begin = state->last_left;
    for (size_t depth = 1; depth <= state->depth; depth++) {
        const struct totals_frame *frame = fold_frame_at(fold, depth);
        start_frame(fold, depth);
        if (frame->kind != JOURNAL_ENTER)
            continue;
        fold->frames[depth].site = set_site(
            fold, depth - 1,
            &(struct totals_site){frame->fields[0] + 1, frame->fields[1], frame->fields[2]});
        fold->piece_begin = frame->entered > state->last_left ? frame->entered : state->last_left;
    }
}

static void add_region(struct totals_fold *fold, unsigned kind, uint64_t name, size_t around,
                       const uint64_t *values)
{
    const struct totals_frame *outer = around ? fold_frame_at(fold, around) : NULL;
    fold_add(fold->totals, TOTALS_REGION,
             FOLD_LIST(kind, name + 1, outer ? outer->kind : 0, outer ? outer->fields[0] + 1 : 0),
             values);
}

/* Fills the key of a construct that lies in the frames up to `depth`. */
static void describe_construct(struct totals_fold *fold, unsigned kind, const uint64_t *fields,
                               size_t depth, uint64_t key[TOTALS_CONSTRUCT_KEYS])
{
    memset(key, 0, TOTALS_CONSTRUCT_KEYS * sizeof *key);
    key[0] = kind;
    key[1] = fields[0];
    key[2] = kind == JOURNAL_FORK || kind == JOURNAL_WAIT_BEGIN ? fields[1] : 0;
    key[3] = kind == JOURNAL_FORK ? fields[2] : 0;
    if (kind == JOURNAL_TEAM_BEGIN) {
        key[TOTALS_CONSTRUCT_INDEX] = fields[3] + 1;
        key[TOTALS_CONSTRUCT_SIZE] = fields[4];
        return;
    }
    for (size_t outer = fold->frames[depth].construct; outer;
         outer = fold->frames[outer - 1].construct) {
        const struct totals_frame *frame = fold_frame_at(fold, outer);
        if (frame->kind == JOURNAL_TEAM_BEGIN || frame->kind == JOURNAL_FORK) {
            key[TOTALS_CONSTRUCT_AROUND] = frame->fields[0];
            return;
        }
    }
}

/* Adds what a region or construct has had since it began or was resumed. */
static void add_frame(struct totals_fold *fold, size_t depth, bool has_ended)
{
    const struct totals_frame *frame = fold_frame_at(fold, depth);
    const struct fold_frame *own = &fold->frames[depth];
    const struct fold_times *self = &own->self;
    const struct fold_times all =
        own->is_recursive ? (struct fold_times){0} : times_since(fold, &own->since);
    uint64_t now = fold->state->time, length = has_ended ? now - frame->entered : 0;
    if (!fold->totals || !(own->is_new | all.recorded | self->recorded | length))
        return;
    if (is_region(frame->kind)) {
        add_region(fold, frame->kind, frame->fields[0], own[-1].region,
                   FOLD_LIST(own->is_new, all.recorded, all.mpi, all.waiting, self->recorded,
                             self->mpi, self->waiting, length, now));
    } else if (journal_opens_construct(frame->kind)) {
        uint64_t key[TOTALS_CONSTRUCT_KEYS];
        describe_construct(fold, frame->kind, frame->fields, depth - 1, key);
        if (frame->kind == JOURNAL_FORK)
            key[TOTALS_CONSTRUCT_SIZE] = frame->learnt;
        fold_add(fold->totals, TOTALS_CONSTRUCT, key,
                 FOLD_LIST(own->is_new, all.recorded, self->recorded - self->mpi, all.mpi, 0, 0, 0,
                           0, length, now));
    }
}

void fold_suspend_frames(struct totals_fold *fold)
{
    struct totals_state *state = fold->state;
    share_time(fold);
    for (size_t depth = 1; depth <= state->depth; depth++)
        add_frame(fold, depth, false);
    flush_bin(fold);
    state->last_call = fold_site_of(fold->last_call);
    state->usage.mpi += fold->stretch.mpi - fold->usage_mpi;
}

static struct fold_frame *push_frame(struct totals_fold *fold, unsigned kind,
                                     const uint64_t *fields)
{
    struct totals_state *state = fold->state;
    struct totals_frame *frame = &state->frames[state->depth++];
    *frame = (struct totals_frame){.kind = kind, .entered = state->time};
    memcpy(frame->fields, fields, sizeof frame->fields);
    return start_frame(fold, state->depth);
}

void fold_push_call(struct totals_fold *fold, struct fold_entry *site, uint64_t completed,
                    const uint8_t *records)
{
    struct fold_frame *own = push_frame(fold, JOURNAL_ENTER, site->fields);
    own->site = site;
    own->records = records;
    fold_frame_at(fold, fold->state->depth)->learnt = completed;
}

/* What is too deep for a frame is counted, and its time goes to the frame around it. */
static void enter_deeper(struct totals_fold *fold, const struct fold_entry *entry)
{
    const uint64_t once[TOTALS_MAX_VALUES] = {1};
    uint64_t key[TOTALS_CONSTRUCT_KEYS];
    fold_frame_at(fold, fold->state->depth)->deeper++;
    if (is_region(entry->kind)) {
        add_region(fold, entry->kind, entry->fields[0], 0, once);
    } else if (entry->kind != JOURNAL_ENTER) {
        describe_construct(fold, entry->kind, entry->fields, fold->state->depth, key);
        fold_add(fold->totals, TOTALS_CONSTRUCT, key, once);
    }
}

void fold_enter(struct totals_fold *fold, struct fold_entry *entry)
{
    struct totals_state *state = fold->state;
    bool is_call = entry->kind == JOURNAL_ENTER;
    if (is_call) {
        fold_begin_calls(fold, entry, fold->last_call, 1, state->last_ticks);
        fold->last_call = entry;
        fold->piece_begin = state->time;
        state->last_ticks = 0;
    }
    if (entry->kind == JOURNAL_REGION_ENTER && fold->totals && fold->hooks.count)
        fold->hooks.count(fold->hooks.context, entry->kind, entry->fields, 1);
    if (state->depth >= TOTALS_MAX_DEPTH - (is_call ? 0 : KEPT_FOR_CALLS)) {
        enter_deeper(fold, entry);
    } else if (is_call) {
        fold_push_call(fold, entry, 0, fold->at);
    } else {
        struct totals_frame *outer = state->depth ? fold_frame_at(fold, state->depth) : NULL;
        if (entry->kind == JOURNAL_TEAM_BEGIN && outer && outer->kind == JOURNAL_FORK)
            outer->learnt = entry->fields[4];
        share_time(fold);
        push_frame(fold, entry->kind, entry->fields)->is_new = true;
    }
}

static void leave_call(struct totals_fold *fold, const struct totals_frame *frame)
{
    struct totals_state *state = fold->state;
    const struct fold_frame *own = fold_top(fold);
    struct fold_entry *site = own->site;
    uint64_t ticks = state->time - frame->entered;
    fold_end_transfers(fold);
    fold_end_call(site, ticks, state->time, frame->learnt);
    if (frame->learnt == (COMPLETED_ANY | COMPLETED_EARLIER_IO))
        site->calls.io_wait += ticks;
    fold->last_call = own[-1].call ? fold->frames[own[-1].call].site : own->site;
    fold->piece_begin = state->last_left = state->time;
}

void fold_leave(struct totals_fold *fold)
{
    struct totals_state *state = fold->state;
    struct totals_frame *frame = state->depth ? fold_frame_at(fold, state->depth) : NULL;
    if (!frame)
        return;
    if (frame->deeper) {
        frame->deeper--;
        return;
    }
    if (frame->kind == JOURNAL_ENTER) {
        leave_call(fold, frame);
    } else {
        share_time(fold);
        add_frame(fold, state->depth, true);
    }
    state->depth--;
}

static uint64_t whole_depth(const struct totals_state *state)
{
    uint64_t depth = state->depth;
    for (size_t i = 0; i < state->depth; i++)
        depth += state->frames[i].deeper;
    return depth;
}

/* As for the merger, regions that were open on both sides are taken to be the same ones. */
static void cross_loss(struct totals_fold *fold, uint32_t depth)
{
    struct totals_state *state = fold->state;
    size_t kept = 0;
    while (kept < depth && kept < state->depth && is_region(state->frames[kept].kind))
        state->frames[kept++].deeper = 0;
    share_time(fold);
    for (; state->depth > kept; state->depth--)
        add_frame(fold, state->depth, false);
    pass_unrecorded(fold, fold->block->time);
    state->time = fold->block->time > state->time ? fold->block->time : state->time;
    while (state->depth < depth && state->depth < TOTALS_MAX_DEPTH - KEPT_FOR_CALLS)
        push_frame(fold, 0, (const uint64_t[TOTALS_FIELDS]){0});
    if (state->depth)
        fold_frame_at(fold, state->depth)->deeper = depth - state->depth;
    set_site(fold, FOLD_LAST_CALL, &(struct totals_site){0});
    state->forgotten_requests += state->request_count;
    state->request_count = state->caller_count = 0;
    state->file_call.is_open = state->usage.has_next = false;
    state->usage.time = state->reading.count = 0;
    state->posted = fold->block->requests;
    fold->stretch.losses++;
}

void fold_reach_block(struct totals_fold *fold)
{
    const struct journal_block *block = fold->block;
    const struct totals_state *state = fold->state;
    fold->stretch.flushing += fold_excess(block->flush_end, block->flush_begin);
    if (block->time != state->time || block->requests != state->posted ||
        block->depth != whole_depth(state))
        cross_loss(fold, block->depth);
}

/* Returns the work of the thread that forked. */
static uint64_t add_members(struct totals_fold *fold, const uint64_t *fields, struct span list,
                            uint64_t size)
{
    uint64_t thread, work, waiting, own_work = 0, count = fields[TOTALS_COUNT];
    for (uint64_t index = 0;
         varint_read(&list, &thread) && varint_read(&list, &work) && varint_read(&list, &waiting);
         index++) {
        own_work = index ? own_work : work;
        fold_add(
            fold->totals, TOTALS_CONSTRUCT,
            FOLD_LIST(JOURNAL_TEAM_BEGIN, fields[1], 0, 0, 0, index + 1, size, thread + 1),
            FOLD_LIST(count, work + waiting, work, 0, waiting, count, work + waiting, 0, 0, 0));
    }
    return own_work;
}

/*
 * Their ticks have passed as those of the frames around them, and are taken off there. The record
 * can come long after, so a row's sum may be below zero until the time before has been folded too.
 */
void fold_take_totals(struct totals_fold *fold, const struct fold_entry *entry)
{
    const uint64_t *fields = entry->fields;
    uint64_t kind = fields[0], count = fields[TOTALS_COUNT], ticks = fields[TOTALS_TICKS];
    if (!count ||
        (kind != JOURNAL_FORK && kind != JOURNAL_TASK_BEGIN && kind != JOURNAL_WAIT_BEGIN))
        return;
    uint64_t key[TOTALS_CONSTRUCT_KEYS], longest_work = 0,
                                         work = kind == JOURNAL_TASK_BEGIN ? ticks : 0;
    describe_construct(fold, kind, fields + 1, fold->state->depth, key);
    struct span list = fold_data_of(fold, entry);
    if (kind == JOURNAL_FORK && varint_read(&list, &longest_work)) {
        uint64_t numbers = 0;
        for (const uint8_t *at = list.at; at < list.end; at++)
            numbers += *at < 0x80;
        work = add_members(fold, fields, list, key[TOTALS_CONSTRUCT_SIZE] = numbers / 3);
    }
    fold_add(fold->totals, TOTALS_CONSTRUCT, key,
             FOLD_LIST(count, ticks, kind == JOURNAL_FORK ? fold_excess(ticks, work) : ticks, 0, 0,
                       count, ticks, longest_work, 0, 0));
    fold->frames[fold_top(fold)->construct].self.recorded -= ticks;
    fold->waiting += fold_excess(ticks, work) - (is_waiting(fold) ? ticks : 0);
}
