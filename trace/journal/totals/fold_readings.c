/* Totals samples, counters, the kernel's counts and file I/O outside MPI, and follows pauses. */
#include <string.h>

#include "trace/journal/totals/folding.h"

enum { FILE_FIELD = 3, FILE_OPERATION }; /* of a FILE_CALL */

/* A call or a segment takes all that was counted if it has this many eighths of the time. */
enum { NEARLY_ALL = 7 };

static void add_sample(struct totals_fold *fold, const uint64_t *fields)
{
    const struct totals_state *state = fold->state;
    uint64_t key[TOTALS_MAX_KEYS];
    key[0] = fields[1] != 0;
    key[1] = fields[0];
    memcpy(key + 2, state->callers, state->caller_count * sizeof *key);
    if (fold->totals)
        totals_add_row(fold->totals, TOTALS_SAMPLES, key, 2 + state->caller_count, FOLD_LIST(1));
    fold->stretch.calls++;
}

static void add_count(struct totals_fold *fold, uint64_t set, size_t index, uint64_t count)
{
    const struct fold_frame *top = fold_top(fold);
    fold_add(fold->totals, TOTALS_COUNTER, FOLD_LIST(set + 1, index, 0, 0),
             top->call ? FOLD_LIST(0, 0, count) : FOLD_LIST(count, 0, 0));
    for (size_t depth = top->call ? 0 : top->region; depth;
         depth = fold->frames[depth - 1].region) {
        const struct totals_frame *frame = fold_frame_at(fold, depth);
        fold_add(fold->totals, TOTALS_COUNTER,
                 FOLD_LIST(set + 1, index, frame->kind, frame->fields[0] + 1),
                 FOLD_LIST(fold->frames[depth].is_recursive ? 0 : count,
                           depth == top->region ? count : 0, 0));
    }
}

/* The frames are still those of the time before the record that the reading belongs to. */
static void take_reading(struct totals_fold *fold, uint64_t set, struct span list)
{
    struct totals_state *state = fold->state;
    size_t known = state->reading.set == set ? state->reading.count : 0, index = 0;
    for (uint64_t value; index < TOTALS_MAX_METRICS && varint_read(&list, &value); index++) {
        if (index < known && value > state->reading.values[index] && fold->totals)
            add_count(fold, set, index, value - state->reading.values[index]);
        state->reading.values[index] = value;
    }
    state->reading.set = set;
    state->reading.count = index;
}

/* `site` is the call that the reading begins, or NULL. */
static void add_usage(struct totals_fold *fold, struct fold_entry *site)
{
    const struct totals_state *state = fold->state;
    uint64_t values[TOTALS_MAX_VALUES], key[7] = {[6] = TOTALS_USAGE_MIXED};
    for (size_t i = 0; i < JOURNAL_USAGE_FIELDS; i++)
        values[i] = fold_excess(state->usage.next[i], state->usage.fields[i]);
    uint64_t ticks = values[JOURNAL_USAGE_FIELDS] = state->time - state->usage.time;
    values[JOURNAL_USAGE_FIELDS + 1] = state->usage.mpi + fold->stretch.mpi - fold->usage_mpi;
    size_t call = fold_top(fold)->call;
    if ((call || site) && state->time - fold->piece_begin >= ticks / 8 * NEARLY_ALL) {
        const struct totals_site from = fold_site_of(fold->last_call);
        const struct totals_site to = fold_site_of(call ? fold->frames[call].site : site);
        if (!call)
            memcpy(key, &from, sizeof from);
        memcpy(key + 3, &to, sizeof to);
        key[6] = call ? TOTALS_USAGE_WITHIN : TOTALS_USAGE_BETWEEN;
    }
    fold_add(fold->totals, TOTALS_USAGE, key, values);
}

void fold_end_attachments(struct totals_fold *fold, struct fold_entry *site)
{
    struct totals_state *state = fold->state;
    state->caller_count = 0;
    if (!state->usage.has_next)
        return;
    if (state->usage.time)
        add_usage(fold, site);
    memcpy(state->usage.fields, state->usage.next, sizeof state->usage.fields);
    memset(state->usage.next, 0, sizeof state->usage.next);
    state->usage.time = state->time;
    state->usage.has_next = state->usage.mpi = 0;
    fold->usage_mpi = fold->stretch.mpi;
}

struct file_sums {
    uint64_t flags, bytes, format_ticks, count, ticks;
};

/* The operations of a total have one class of size, which is that of their mean. */
static void add_file_calls(struct totals_fold *fold, const uint64_t *call, uint64_t file,
                           const struct file_sums *sums)
{
    if (!file || !sums->count || call[FILE_OPERATION] > JOURNAL_FILE_SEEK)
        return;
    fold_add(fold->totals, TOTALS_FILE_CALLS,
             FOLD_LIST(call[0] + 1, call[1], call[2], file, call[FILE_OPERATION],
                       sums->flags % (1 << JOURNAL_FILE_ACCESS_SHIFT),
                       totals_bits_of(sums->bytes / sums->count) + 1),
             FOLD_LIST(sums->count, sums->ticks, sums->bytes,
                       sums->format_ticks < sums->ticks ? sums->format_ticks : sums->ticks));
}

static void take_file_totals(struct totals_fold *fold, const struct fold_entry *entry)
{
    struct span list = fold_data_of(fold, entry);
    struct file_sums sums;
    if (varint_read(&list, &sums.flags) && varint_read(&list, &sums.bytes) &&
        varint_read(&list, &sums.format_ticks) && varint_read(&list, &sums.count) &&
        varint_read(&list, &sums.ticks))
        add_file_calls(fold, entry->fields, entry->fields[FILE_FIELD], &sums);
}

void fold_take_other_record(struct totals_fold *fold, const struct fold_entry *entry)
{
    struct totals_state *state = fold->state;
    const uint64_t *fields = entry->fields;
    switch (entry->kind) {
    case JOURNAL_FRAME:
        if (state->caller_count < COUNT_OF(state->callers))
            state->callers[state->caller_count++] = fields[0];
        break;
    case JOURNAL_SAMPLE:
        add_sample(fold, fields);
        break;
    case JOURNAL_READING:
        take_reading(fold, fields[0], fold_data_of(fold, entry));
        break;
    case JOURNAL_USAGE:
        state->usage.has_next = true;
        memcpy(state->usage.next, fields, sizeof state->usage.next);
        break;
    case JOURNAL_PAUSE:
    case JOURNAL_RESUME:
        state->is_paused = entry->kind == JOURNAL_PAUSE;
        fold->stretch.pauses++;
        break;
    case JOURNAL_TOTALS:
        fold_take_totals(fold, entry);
        break;
    case JOURNAL_FILE_CALL:
        state->file_call.is_open = true;
        state->file_call.time = state->time;
        memcpy(state->file_call.fields, fields, sizeof state->file_call.fields);
        break;
    case JOURNAL_FILE_RETURN:
        if (state->file_call.is_open)
            add_file_calls(fold, state->file_call.fields, fields[0],
                           &(struct file_sums){fields[1], fields[2], fields[3], 1,
                                               state->time - state->file_call.time});
        break;
    case JOURNAL_FILE_TOTALS:
        take_file_totals(fold, entry);
        break;
    default:
        break;
    }
}
