#include "trace/analysis/threads/rows.h"

#include <string.h>

#include "trace/analysis/tally.h"

/* A thread is mostly the busiest if so many tenths of the difference in work are its own. */
enum { MOSTLY_TENTHS = 7 };

enum row_kind { ROW_REGION, ROW_WAIT, ROW_SERIAL };

static uint64_t construct_key(const struct model *model, uint32_t region, uint32_t context)
{
    if (context == NONE)
        return hash_combine(0, region);
    const struct context *frame = &model->defs.contexts.items[construct_frame(model, context)];
    const char *place = frame->line ? frame->file : frame->offset;
    uint64_t key = hash_combine(hash_combine(1, region), frame->line);
    return hash_bytes(frame->line ? key : hash_combine(key, frame->region), place, strlen(place));
}

uint64_t parallel_row_key(const struct model *model, const struct parallel_row *row)
{
    return construct_key(model, row->region, row->context);
}

uint64_t thread_wait_row_key(const struct model *model, const struct thread_wait_row *row)
{
    return hash_combine(construct_key(model, row->region, row->context), row->parallel_region);
}

static uint64_t end_key(const struct model *model, struct serial_end end)
{
    return end.site == NONE ? construct_key(model, end.region, end.context)
                            : hash_combine(2, model->sites.items[end.site].line);
}

uint64_t serial_row_key(const struct model *model, const struct serial_row *row)
{
    return hash_combine(hash_combine(end_key(model, row->from), end_key(model, row->to)),
                        row->is_inside);
}

#define FIND_ROW(table, quick_key, key)                                                            \
    do {                                                                                           \
        uint64_t quick = (quick_key), known = map_get(&rows->known, quick);                        \
        if (known == MAP_ABSENT) {                                                                 \
            const __typeof__(blank) *found;                                                        \
            uint64_t full = key(model, &blank);                                                    \
            TRY_KEYED_ITEM(found, table, full, blank);                                             \
            known = found - (table)->items;                                                        \
            TRACE_TRY(map_put(&rows->known, quick, known));                                        \
        }                                                                                          \
        *row = known;                                                                              \
    } while (0)

trace_status construct_rows_region(struct construct_rows *rows, const struct model *model,
                                   struct parallel_row blank, uint32_t *row)
{
    blank.least_size = blank.segment = blank.busiest_index = NONE;
    blank.is_nested = true;
    FIND_ROW(&rows->regions, hash_combine(ROW_REGION, tally_key(blank.region, blank.context)),
             parallel_row_key);
    return TRACE_OK;
}

trace_status construct_rows_wait(struct construct_rows *rows, const struct model *model,
                                 struct thread_wait_row blank, uint32_t *row)
{
    FIND_ROW(&rows->waits,
             hash_combine(tally_key(blank.parallel_region, ROW_WAIT),
                          tally_key(blank.region, blank.context)),
             thread_wait_row_key);
    return TRACE_OK;
}

static uint64_t quick_end_key(struct serial_end end)
{
    return end.site == NONE ? tally_key(end.region, end.context) : tally_key(NONE - 1, end.site);
}

trace_status construct_rows_serial(struct construct_rows *rows, const struct model *model,
                                   struct serial_row blank, uint32_t *row)
{
    blank.segment = blank.sampled = NONE;
    uint64_t from = hash_combine(tally_key(blank.is_inside, ROW_SERIAL), quick_end_key(blank.from));
    FIND_ROW(&rows->serial, hash_combine(from, quick_end_key(blank.to)), serial_row_key);
    return TRACE_OK;
}

trace_status construct_rows_note_busiest(struct construct_rows *rows, uint32_t row, uint32_t index,
                                         uint64_t ticks)
{
    uint64_t key = tally_key(row, index);
    return ticks && index != NONE
               ? map_put(&rows->busiest, key, map_count(&rows->busiest, key) + ticks)
               : TRACE_OK;
}

void construct_rows_find_busiest(struct construct_rows *rows)
{
    for (size_t i = 0; i < rows->busiest.capacity; i++) {
        struct map_cell cell = rows->busiest.cells[i];
        if (cell.value == MAP_ABSENT)
            continue;
        struct parallel_row *row = &rows->regions.items[cell.key >> 32];
        if (cell.value > ticks_share(row->most_useful - row->least_useful, MOSTLY_TENTHS, 10))
            row->busiest_index = (uint32_t)cell.key;
    }
}

void construct_rows_free(struct construct_rows *rows)
{
    keyed_free(&rows->regions);
    keyed_free(&rows->waits);
    keyed_free(&rows->serial);
    map_free(&rows->known);
    map_free(&rows->busiest);
}

static trace_status sum_region(struct construct_rows *sums, const struct model *model,
                               const struct parallel_row *own)
{
    uint32_t index;
    TRACE_TRY(construct_rows_region(
        sums, model,
        (struct parallel_row){.region = own->region, .rank = NONE, .context = own->context},
        &index));
    struct parallel_row *sum = &sums->regions.items[index];
    if (instance_offer(&sum->longest, own->longest) || sum->ranks == 0) {
        sum->context = own->context;
        sum->segment = own->segment;
    }
    sum->ranks++;
    sum->is_nested &= own->is_nested;
    sum->executions += own->executions;
    sum->totalled += own->totalled;
    sum->tasks += own->tasks;
    sum->task_ticks += own->task_ticks;
    sum->least_size = earlier(sum->least_size, own->least_size);
    sum->most_size = later(sum->most_size, own->most_size);
    sum->ticks += own->ticks;
    sum->totalled_ticks += own->totalled_ticks;
    sum->team_ticks += own->team_ticks;
    sum->recursive_ticks += own->recursive_ticks;
    thread_time_add(&sum->time, &own->time);
    sum->most_useful += own->most_useful;
    sum->least_useful += own->least_useful;
    return construct_rows_note_busiest(sums, index, own->busiest_index,
                                       own->most_useful - own->least_useful);
}

static trace_status sum_wait(struct construct_rows *sums, const struct model *model,
                             const struct thread_wait_row *own)
{
    uint32_t index;
    TRACE_TRY(construct_rows_wait(sums, model,
                                  (struct thread_wait_row){.region = own->region,
                                                           .rank = NONE,
                                                           .context = own->context,
                                                           .parallel_region = own->parallel_region,
                                                           .is_lock = own->is_lock},
                                  &index));
    struct thread_wait_row *sum = &sums->waits.items[index];
    instance_offer(&sum->longest, own->longest);
    sum->ranks++;
    sum->is_closing |= own->is_closing;
    sum->count += own->count;
    sum->ticks += own->ticks;
    sum->loss += own->loss;
    return TRACE_OK;
}

static uint32_t sampled_function(const struct model *model, const struct serial_row *row)
{
    return row->sampled == NONE ? NONE : model->defs.contexts.items[row->sampled].region;
}

static trace_status sum_serial(struct construct_rows *sums, const struct model *model,
                               const struct serial_row *own)
{
    uint32_t index;
    TRACE_TRY(construct_rows_serial(
        sums, model,
        (struct serial_row){
            .rank = NONE, .from = own->from, .to = own->to, .is_inside = own->is_inside},
        &index));
    struct serial_row *sum = &sums->serial.items[index];
    if (instance_offer(&sum->longest, own->longest) || sum->ranks == 0)
        sum->segment = own->segment;
    sum->ranks++;
    sum->visits += own->visits;
    sum->ticks += own->ticks;
    sum->idle += own->idle;
    sum->samples += own->samples;
    if (sampled_function(model, sum) == sampled_function(model, own)) {
        sum->samples_there += own->samples_there;
    } else if (own->samples_there > sum->samples_there) {
        sum->sampled = own->sampled;
        sum->samples_there = own->samples_there;
    }
    return TRACE_OK;
}

static int compare_regions(const void *left, const void *right)
{
    const struct parallel_row *a = left, *b = right;
    return a->region != b->region ? COMPARE(a->region, b->region)
           : a->rank != b->rank   ? COMPARE(a->rank, b->rank)
                                  : COMPARE(a->context, b->context);
}

static int compare_waits(const void *left, const void *right)
{
    const struct thread_wait_row *a = left, *b = right;
    return a->region != b->region     ? COMPARE(a->region, b->region)
           : a->rank != b->rank       ? COMPARE(a->rank, b->rank)
           : a->context != b->context ? COMPARE(a->context, b->context)
                                      : COMPARE(a->parallel_region, b->parallel_region);
}

static int compare_serial(const void *left, const void *right)
{
    const struct serial_row *a = left, *b = right;
    uint64_t keys[][2] = {{a->rank, b->rank},
                          {quick_end_key(a->from), quick_end_key(b->from)},
                          {quick_end_key(a->to), quick_end_key(b->to)}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return COMPARE(a->is_inside, b->is_inside);
}

static trace_status sum_tables(struct construct_rows *sums, const struct model *model,
                               struct thread_results *results)
{
    for (size_t i = 0; i < results->regions_by_rank.count; i++)
        TRACE_TRY(sum_region(sums, model, &results->regions_by_rank.items[i]));
    for (size_t i = 0; i < results->waits_by_rank.count; i++)
        TRACE_TRY(sum_wait(sums, model, &results->waits_by_rank.items[i]));
    for (size_t i = 0; i < results->serial_by_rank.count; i++)
        TRACE_TRY(sum_serial(sums, model, &results->serial_by_rank.items[i]));
    construct_rows_find_busiest(sums);
    for (size_t i = 0; i < sums->regions.count; i++)
        TRACE_TRY(array_push(&results->regions, sums->regions.items[i]));
    for (size_t i = 0; i < sums->waits.count; i++)
        TRACE_TRY(array_push(&results->waits, sums->waits.items[i]));
    for (size_t i = 0; i < sums->serial.count; i++)
        TRACE_TRY(array_push(&results->serial, sums->serial.items[i]));
    return TRACE_OK;
}

trace_status construct_rows_sum(const struct model *model, struct thread_results *results)
{
    struct construct_rows sums = {0};
    array_sort(&results->regions_by_rank, compare_regions);
    array_sort(&results->waits_by_rank, compare_waits);
    array_sort(&results->serial_by_rank, compare_serial);
    trace_status status = sum_tables(&sums, model, results);
    construct_rows_free(&sums);
    array_sort(&results->regions, compare_regions);
    array_sort(&results->waits, compare_waits);
    array_sort(&results->serial, compare_serial);
    return status;
}
