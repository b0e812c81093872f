#include "trace/analysis/tally.h"

#include <string.h>

static size_t entry_size(const struct tally *tally)
{
    return sizeof(uint64_t) * (1 + (tally->row_size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
}

trace_status tally_open(struct tally *tally, const struct study *study)
{
    tally->study = study;
    tally->parts = study_allocate(study, study->threads, sizeof *tally->parts);
    return tally->parts ? TRACE_OK : TRACE_NO_MEMORY;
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

trace_status tally_add(struct tally *tally, unsigned worker, uint64_t key, const void *row)
{
    void *into = tally_row(tally, worker, key);
    if (into && tally->fold)
        tally->fold(into, row);
    else if (into)
        memcpy(into, row, tally->row_size);
    return into ? TRACE_OK : TRACE_NO_MEMORY;
}

/* Folds entries into the first thread's. */
static trace_status absorb(void *context, uint32_t from, const void *data, size_t size)
{
    (void)from;
    struct tally *tally = context;
    if (!tally->fold)
        return bytes_append(&tally->parts->entries, data, size);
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

trace_status tally_gather(struct tally *tally)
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
    size_t size = entry_size(tally), count = rows.count / size;
    *tally->capacity = *tally->count = count;
    if (count)
        qsort(rows.items, count, size, compare_keys);
    for (size_t i = 0; i < count; i++)
        memmove(rows.items + i * tally->row_size, rows.items + i * size + sizeof(uint64_t),
                tally->row_size);
    memcpy(tally->items, &rows.items, sizeof rows.items);
    return TRACE_OK;
}

void tally_close(struct tally *tally)
{
    for (unsigned i = 0; tally->parts && i < tally->study->threads; i++)
        empty_part(&tally->parts[i]);
    free(tally->parts);
    tally->parts = NULL;
}

struct filling {
    rank_job *job;
    void *context;
    struct tally *const *tallies;
};

/* Without a fold, no other rank looks for this one's rows. An index of all would outgrow the cache,
 * or the memory. */
static trace_status fill_rank(void *context, uint32_t rank, unsigned worker)
{
    const struct filling *filling = context;
    for (struct tally *const *tally = filling->tallies; *tally; tally++)
        if (!(*tally)->fold && (*tally)->parts[worker].offsets.capacity > MAP_CACHED_CELLS)
            map_free(&(*tally)->parts[worker].offsets);
    return filling->job(filling->context, rank, worker);
}

trace_status tally_fill_list(const struct study *study, rank_job *job, void *context,
                             struct tally *const *tallies)
{
    trace_status status = TRACE_OK;
    for (size_t i = 0; tallies[i] && status == TRACE_OK; i++)
        status = tally_open(tallies[i], study);
    if (status == TRACE_OK)
        status = study_each_rank(study, fill_rank, &(struct filling){job, context, tallies});
    for (size_t i = 0; tallies[i]; i++) {
        if (status == TRACE_OK)
            status = tally_gather(tallies[i]);
        tally_close(tallies[i]);
    }
    return status;
}

trace_status tally_fill_one(const struct study *study, struct tally tally, rank_job *job)
{
    return tally_fill(study, job, &tally, &tally);
}
