#include "trace/analysis/tally.h"

#include <string.h>

static size_t entry_size(const struct tally *tally)
{
    return sizeof(uint64_t) * (1 + (tally->row_size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

trace_status tally_open(struct tally *tally, const struct study *study, size_t row_size,
                        tally_fold *fold)
{
    size_t size = study->threads * sizeof *tally->parts;
    *tally =
        (struct tally){study, row_size, fold, aligned_alloc(_Alignof(struct tally_part), size)};
    if (tally->parts)
        memset(tally->parts, 0, size);
    return team_agree(study->team, tally->parts ? TRACE_OK : trace_no_memory());
}

void *tally_add_row(struct tally *tally, unsigned worker, uint64_t key)
{
    struct tally_part *part = &tally->parts[worker];
    size_t at = part->entries.count, size = entry_size(tally);
    if (array_reserve(&part->entries, at + size) != TRACE_OK ||
        map_put(&part->offsets, key, at + sizeof key) != TRACE_OK)
        return NULL;
    part->entries.count += size;
    memset(part->entries.items + at, 0, size);
    memcpy(part->entries.items + at, &key, sizeof key);
    return part->entries.items + at + sizeof key;
}

/* Folds entries into the first thread's. */
static trace_status absorb(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct tally *tally = context;
    for (size_t at = 0; at < size; at += entry_size(tally)) {
        const uint64_t *entry = (const void *)((const uint8_t *)data + at);
        uint64_t offset = map_get(&tally->parts->offsets, *entry);
        if (offset != MAP_ABSENT) {
            tally->fold(tally->parts->entries.items + offset, entry + 1);
            continue;
        }
        void *row = tally_add_row(tally, 0, *entry);
        if (!row)
            return TRACE_NO_MEMORY;
        memcpy(row, entry + 1, tally->row_size);
    }
    return TRACE_OK;
}

static void empty_part(struct tally_part *part)
{
    map_free(&part->offsets);
    array_free(&part->entries);
}

static trace_status pack(void *context, byte_array *packed)
{
    struct tally *tally = context;
    *packed = tally->parts->entries;
    tally->parts->entries = (byte_array){0};
    empty_part(tally->parts);
    return TRACE_OK;
}

trace_status tally_gather_rows(struct tally *tally, void *items, size_t *count, size_t *capacity)
{
    trace_status status = TRACE_OK;
    for (unsigned i = 1; i < tally->study->threads && status == TRACE_OK; i++) {
        status = absorb(tally, 0, tally->parts[i].entries.items, tally->parts[i].entries.count);
        empty_part(&tally->parts[i]);
    }
    TRACE_TRY(team_agree(tally->study->team, status));
    TRACE_TRY(team_gather(tally->study->team, pack, absorb, tally));
    byte_array rows;
    pack(tally, &rows);
    size_t size = entry_size(tally);
    *capacity = *count = rows.count / size;
    if (*count)
        qsort(rows.items, *count, size, compare_keys);
    for (size_t i = 0; i < *count; i++)
        memmove(rows.items + i * tally->row_size, rows.items + i * size + sizeof(uint64_t),
                tally->row_size);
    memcpy(items, &rows.items, sizeof rows.items);
    return TRACE_OK;
}

void tally_close(struct tally *tally)
{
    for (unsigned i = 0; tally->parts && i < tally->study->threads; i++)
        empty_part(&tally->parts[i]);
    free(tally->parts);
    tally->parts = NULL;
}

trace_status tally_ranks_rows(const struct study *study, size_t row_size, tally_fold *fold,
                              rank_job *job, void *items, size_t *count, size_t *capacity)
{
    struct tally tally;
    trace_status status = tally_open(&tally, study, row_size, fold);
    if (status == TRACE_OK)
        status = study_each_rank(study, job, &tally);
    if (status == TRACE_OK)
        status = tally_gather_rows(&tally, items, count, capacity);
    tally_close(&tally);
    return status;
}
