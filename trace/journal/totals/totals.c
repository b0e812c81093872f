#include <string.h>

#include "trace/journal/totals/table.h"

/* Shorter bins would only be doubled at once. */
enum { LEAST_SHIFT = 16, MOST_WORDS = 1 << 28 };

/* Each keeps a communicator's definition in the journal, and a program can make those without end.
 */
enum { MOST_ROWS_WITH_COMMS = 256 };

const struct totals_shape totals_shapes[TOTALS_KINDS] = {
    [TOTALS_CALLS] = {3, TOTALS_CALLS_LONGEST + 2, TOTALS_CALLS_TICKS, true, "Fap"},
    [TOTALS_SEGMENT] = {6, 2, 1, false, "FapFap"},
    [TOTALS_PEER] = {3, 2, 1, false, "C.."},
    [TOTALS_SIZE] = {2, 2, 0, false, ".."},
    [TOTALS_COLLECTIVE] = {3, 3, 0, false, "F.C"},
    [TOTALS_ONE_SIDED] = {3, 3, 0, false, "W.."},
    [TOTALS_IO] = {3, 3, 2, false, "I.."},
    [TOTALS_HANDLES] = {5, 1, 0, false, "Fap.."},
    [TOTALS_FILE_CALLS] = {7, 4, 1, false, "RapI..."},
    [TOTALS_REGION] = {4, TOTALS_REGION_LONGEST + 2, TOTALS_REGION_TICKS, true, ".r.r"},
    [TOTALS_CONSTRUCT] = {TOTALS_CONSTRUCT_KEYS, TOTALS_CONSTRUCT_LONGEST + 2,
                          TOTALS_CONSTRUCT_TICKS, true, ".aapa..."},
    [TOTALS_COUNTER] = {4, 3, 0, false, "M..r"},
    [TOTALS_USAGE] = {7, JOURNAL_USAGE_FIELDS + 2, JOURNAL_USAGE_FIELDS, false, "FapFap."},
    [TOTALS_SAMPLES] = {0, 1, 0, false, ".a"},
};

struct totals *totals_create(void *memory, size_t size)
{
    struct totals *totals = memory;
    size_t words = (size - sizeof *totals) / sizeof *totals->words, cells = 64;
    words = words < MOST_WORDS ? words : MOST_WORDS;
    while (cells < words / 8)
        cells *= 2;
    totals->mask = cells - 1;
    totals->capacity = words - cells / 2;
    totals->words = (uint64_t *)(totals + 1);
    totals->index = (uint32_t *)(totals->words + totals->capacity);
    totals_clear(totals);
    return totals;
}

void table_clear(struct totals *totals)
{
    totals->rows = totals->rows_with_comms = totals->used = 0;
    memset(totals->index, 0, (totals->mask + (size_t)1) * sizeof *totals->index);
}

void totals_clear(struct totals *totals)
{
    totals->bins.first = totals->bins.count = totals->coarsened = 0;
    totals->bins.shift = LEAST_SHIFT;
    table_clear(totals);
}

const struct totals_row *totals_next(const struct totals *totals, const struct totals_row *row)
{
    size_t word =
        row ? (const uint64_t *)row - totals->words + table_row_words(row->kind, row->keys) : 0;
    return word < totals->used ? table_row_at(totals, word) : NULL;
}

static uint32_t hash_of(unsigned kind, const uint64_t *key, size_t keys)
{
    uint64_t hash = kind + 1;
    for (size_t i = 0; i < keys; i++)
        hash = ((hash << 23 | hash >> 41) ^ key[i]) * 0xd6e8feb86659fd93;
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32;
}

static void add_values(const struct totals_shape *shape, uint64_t *sums, const uint64_t *values)
{
    size_t summed = shape->values - 2 * shape->has_longest;
    for (size_t i = 0; i < summed; i++)
        sums[i] += values[i];
    if (!shape->has_longest)
        return;
    uint64_t *longest = sums + summed;
    const uint64_t *other = values + summed;
    /* Of two as long the first stays, in whichever order they come. */
    if (other[0] > longest[0] || (other[0] && other[0] == longest[0] && other[1] < longest[1]))
        memcpy(longest, other, 2 * sizeof *longest);
}

static bool has_key(const struct totals_row *row, const uint64_t *key)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < row->keys; i++)
        difference |= row->fields[i] ^ key[i];
    return !difference;
}

bool table_add(struct totals *totals, unsigned kind, const uint64_t *key, size_t keys,
               const uint64_t *values)
{
    uint32_t hash = hash_of(kind, key, keys), cell = hash & totals->mask;
    for (; totals->index[cell]; cell = (cell + 1) & totals->mask) {
        struct totals_row *row = table_row_at(totals, totals->index[cell] - 1);
        if (row->hash == hash && row->kind == kind && row->keys == keys && has_key(row, key)) {
            add_values(&totals_shapes[kind], row->fields + keys, values);
            return true;
        }
    }
    size_t words = table_row_words(kind, keys);
    if (totals->used + words > totals->capacity || totals->rows == table_most_rows(totals))
        return false;
    struct totals_row *row = table_row_at(totals, totals->used);
    row->kind = kind;
    row->keys = keys;
    row->hash = hash;
    memcpy(row->fields, key, keys * sizeof *key);
    memset(row->fields + keys, 0, totals_shapes[kind].values * sizeof *values);
    add_values(&totals_shapes[kind], row->fields + keys, values);
    totals->index[cell] = totals->used + 1;
    totals->used += words;
    totals->rows++;
    totals->rows_with_comms += kind == TOTALS_COLLECTIVE && key[2];
    return true;
}

void totals_add_row(struct totals *totals, enum totals_kind kind, const uint64_t *key, size_t keys,
                    const uint64_t *values)
{
    if (totals->rows_with_comms >= MOST_ROWS_WITH_COMMS)
        table_drop_comms(totals);
    if (table_add(totals, kind, key, keys, values))
        return;
    table_make_room(totals);
    table_add(totals, kind, key, keys, values);
}

static void add_to_bin(struct totals_bin *sum, struct totals_bin bin)
{
    sum->mpi += bin.mpi;
    sum->unrecorded += bin.unrecorded;
}

void table_double_bins(struct totals *totals)
{
    struct totals_bin *items = totals->bins.items;
    size_t count = totals->bins.count, odd = totals->bins.first & 1;
    for (size_t i = 1; i < count; i++) {
        struct totals_bin bin = items[i];
        items[i] = (struct totals_bin){0};
        add_to_bin(&items[(i + odd) / 2], bin);
    }
    totals->bins.count = count ? (count - 1 + odd) / 2 + 1 : 0;
    totals->bins.first /= 2;
    totals->bins.shift++;
}

/* Makes the bins reach from one tick to another, which is no earlier. */
static void cover(struct totals *totals, uint64_t from, uint64_t to)
{
    uint64_t first, last;
    for (;; table_double_bins(totals)) {
        first = from >> totals->bins.shift;
        last = to >> totals->bins.shift;
        if (totals->bins.count) {
            uint64_t own_last = totals->bins.first + totals->bins.count - 1;
            first = first < totals->bins.first ? first : totals->bins.first;
            last = last > own_last ? last : own_last;
        }
        if (last - first < TOTALS_BINS)
            break;
    }
    struct totals_bin *items = totals->bins.items;
    size_t count = totals->bins.count, before = count ? totals->bins.first - first : 0;
    if (before) {
        memmove(items + before, items, count * sizeof *items);
        memset(items, 0, before * sizeof *items);
    }
    totals->bins.first = first;
    totals->bins.count = last - first + 1;
    memset(items + before + count, 0, (totals->bins.count - before - count) * sizeof *items);
}

static struct totals_bin *bin_at(struct totals *totals, uint64_t time)
{
    return &totals->bins.items[(time >> totals->bins.shift) - totals->bins.first];
}

void totals_add_bin(struct totals *totals, uint64_t time, unsigned shift, struct totals_bin bin)
{
    if (!bin.mpi && !bin.unrecorded)
        return;
    while (totals->bins.shift < shift)
        table_double_bins(totals);
    cover(totals, time, time);
    add_to_bin(bin_at(totals, time), bin);
}

void totals_add_time(struct totals *totals, uint64_t begin, uint64_t end, bool is_mpi)
{
    if (begin < end)
        cover(totals, begin, end - 1);
    while (begin < end) {
        uint64_t last = begin | ((UINT64_C(1) << totals->bins.shift) - 1);
        uint64_t next = last < end ? last + 1 : end;
        struct totals_bin *bin = bin_at(totals, begin);
        *(is_mpi ? &bin->mpi : &bin->unrecorded) += next - begin;
        begin = next;
    }
}

void totals_add(struct totals *totals, const struct totals *more)
{
    for (const struct totals_row *row = NULL; (row = totals_next(more, row));)
        totals_add_row(totals, row->kind, row->fields, row->keys, totals_values(row));
    for (size_t i = 0; i < more->bins.count; i++)
        totals_add_bin(totals, (more->bins.first + i) << more->bins.shift, more->bins.shift,
                       more->bins.items[i]);
    totals->coarsened |= more->coarsened;
}

static void visit_field(const struct totals_row *row, size_t index, totals_name_visitor *visit,
                        void *context)
{
    static const uint8_t definitions[] = {
        ['F'] = JOURNAL_FUNCTION, ['R'] = JOURNAL_REGION, ['C'] = JOURNAL_COMM,
        ['W'] = JOURNAL_WINDOW,   ['I'] = JOURNAL_FILE,   ['M'] = JOURNAL_METRIC};
    uint64_t field = row->fields[index];
    uint8_t letter = totals_field_of(row->kind, index);
    if (letter == 'p')
        visit(context, JOURNAL_PATH, field);
    else if (letter == 'a' && field & JOURNAL_SCRIPT_FRAME)
        visit(context, JOURNAL_SCRIPT_FUNCTION,
              (field & ~JOURNAL_SCRIPT_FRAME) >> JOURNAL_SCRIPT_LINE_BITS);
    else if (letter == 'r' && row->fields[index - 1] == JOURNAL_REGION_ENTER)
        visit(context, JOURNAL_REGION, field - 1);
    else if (letter < sizeof definitions && definitions[letter])
        visit(context, definitions[letter], field - 1);
}

void totals_visit_names(const struct totals *totals, totals_name_visitor *visit, void *context)
{
    for (const struct totals_row *row = NULL; (row = totals_next(totals, row));)
        for (size_t i = 0; i < row->keys; i++)
            if (row->fields[i])
                visit_field(row, i, visit, context);
}
