/*
 * Makes totals smaller by giving up parts of keys, so that rows merge. Each round takes the kind
 * that has most to give at the least loss, and coarsens the lighter half of those rows by one step.
 */
#include <string.h>

#include "trace/journal/totals/table.h"

enum key_loss {
    LOSS_OF_CONTEXT, /* callers, what is around, communicators: every table keeps its rows */
    LOSS_OF_PLACE,   /* lines and files */
    LOSS_OF_NAME,    /* functions and sizes, in the lesser tables */
    LOSS_OF_TRAFFIC, /* functions of calls and collectives, peers, sizes of messages */
    LOSS_OF_ALL,     /* only keys that no tracer writes can call for this */
    LOSSES,
};

struct coarser_step {
    uint8_t loss;
    uint8_t zeroed; /* a bit for each field of the key */
};

enum { MOST_STEPS = 5, WEIGHT_CLASSES = 65, LEAST_BINS = 16 };

static const struct coarser_step steps[TOTALS_KINDS][MOST_STEPS] = {
    [TOTALS_CALLS] = {{LOSS_OF_CONTEXT, 04}, {LOSS_OF_PLACE, 02}, {LOSS_OF_TRAFFIC, 01}},
    [TOTALS_SEGMENT] = {{LOSS_OF_CONTEXT, 044},
                        {LOSS_OF_CONTEXT, 03},
                        {LOSS_OF_PLACE, 020},
                        {LOSS_OF_NAME, 010}},
    [TOTALS_PEER] = {{LOSS_OF_TRAFFIC, 03}},
    [TOTALS_SIZE] = {{LOSS_OF_TRAFFIC, 01}},
    [TOTALS_COLLECTIVE] = {{LOSS_OF_CONTEXT, 04}, {LOSS_OF_TRAFFIC, 03}},
    [TOTALS_ONE_SIDED] = {{LOSS_OF_TRAFFIC, 03}},
    [TOTALS_IO] = {{LOSS_OF_PLACE, 01}, {LOSS_OF_NAME, 04}},
    [TOTALS_HANDLES] = {{LOSS_OF_CONTEXT, 04}, {LOSS_OF_PLACE, 02}, {LOSS_OF_NAME, 01}},
    [TOTALS_FILE_CALLS] = {{LOSS_OF_CONTEXT, 04},
                           {LOSS_OF_PLACE, 010},
                           {LOSS_OF_PLACE, 02},
                           {LOSS_OF_NAME, 0101}},
    [TOTALS_REGION] = {{LOSS_OF_CONTEXT, 014}, {LOSS_OF_PLACE, 02}},
    [TOTALS_CONSTRUCT] = {{LOSS_OF_CONTEXT, 010}, {LOSS_OF_PLACE, 026}, {LOSS_OF_NAME, 0140}},
    [TOTALS_COUNTER] = {{LOSS_OF_PLACE, 010}},
    [TOTALS_USAGE] = {{LOSS_OF_CONTEXT, 044}, {LOSS_OF_CONTEXT, 03}, {LOSS_OF_PLACE, 030}},
};

/* A sample keeps ever fewer of its innermost frames. Nobody asks what one in a call was doing. */
static enum key_loss coarsen_stack(uint64_t *key, size_t *keys)
{
    size_t frames = *keys - 1;
    if (frames > 1) {
        *keys = 1 + (key[0] ? 1 : frames > 16 ? 16 : frames > 4 ? 4 : 1);
        return frames > 4 || key[0] ? LOSS_OF_CONTEXT : LOSS_OF_PLACE;
    }
    if (!key[1] && key[0] <= 1)
        return LOSSES;
    key[0] = key[0] != 0;
    key[1] = 0;
    return LOSS_OF_PLACE;
}

/* Takes the key's next step and returns what that loses, or LOSSES if it has none left. */
static enum key_loss coarsen_key(unsigned kind, uint64_t *key, size_t *keys)
{
    if (kind == TOTALS_SAMPLES)
        return coarsen_stack(key, keys);
    unsigned present = 0;
    for (size_t i = 0; i < *keys; i++)
        present |= (unsigned)(key[i] != 0) << i;
    const struct coarser_step *step = steps[kind];
    while (step->zeroed && !(step->zeroed & present))
        step++;
    for (size_t i = 0; i < *keys; i++)
        if (!step->zeroed || step->zeroed >> i & 1)
            key[i] = 0;
    return step->zeroed ? step->loss : present ? LOSS_OF_ALL : LOSSES;
}

static enum key_loss next_loss(const struct totals_row *row)
{
    uint64_t key[JOURNAL_MAX_FIELDS]; /* no step looks further */
    size_t keys = row->keys;
    memcpy(key, row->fields, (keys < COUNT_OF(key) ? keys : COUNT_OF(key)) * sizeof *key);
    return coarsen_key(row->kind, key, &keys);
}

static unsigned weight_class(const struct totals_row *row)
{
    return totals_bits_of(totals_values(row)[totals_shapes[row->kind].weight]);
}

/* The rows that a round coarsens. */
struct coarser_round {
    unsigned kind, loss;
};

/*
 * A worse loss is taken only if the rows that could take a milder one are too few to matter: a
 * sixteenth of all. Otherwise many light rows of one kind would strip every other of its context.
 */
static bool choose_rows(const struct totals *totals, enum key_loss worst,
                        struct coarser_round *round)
{
    uint32_t words[LOSSES + 1][TOTALS_KINDS] = {{0}}, most = 0;
    for (const struct totals_row *row = NULL; (row = totals_next(totals, row));)
        words[next_loss(row)][row->kind] += table_row_words(row->kind, row->keys);
    for (unsigned loss = 0; loss <= worst; loss++) {
        if (most > (loss >= LOSS_OF_NAME ? 0 : totals->used / 16))
            break;
        for (unsigned kind = 0; kind < TOTALS_KINDS; kind++) {
            if (words[loss][kind] > most) {
                most = words[loss][kind];
                *round = (struct coarser_round){kind, loss};
            }
        }
    }
    return most > 0;
}

static unsigned find_median_weight(const struct totals *totals, struct coarser_round round)
{
    uint32_t words[WEIGHT_CLASSES] = {0}, all = 0;
    for (const struct totals_row *row = NULL; (row = totals_next(totals, row));) {
        if (row->kind == round.kind && next_loss(row) == round.loss) {
            words[weight_class(row)] += table_row_words(row->kind, row->keys);
            all += table_row_words(row->kind, row->keys);
        }
    }
    unsigned median = 0;
    for (uint32_t sum = words[0]; sum < (all + 1) / 2;)
        sum += words[++median];
    return median;
}

/* No row grows, so they can be added again in place. */
static void coarsen_rows(struct totals *totals, struct coarser_round round)
{
    unsigned heaviest = find_median_weight(totals, round);
    size_t used = totals->used;
    table_clear(totals);
    for (size_t word = 0; word < used;) {
        const struct totals_row *row = table_row_at(totals, word);
        uint64_t fields[TOTALS_MAX_KEYS + TOTALS_MAX_VALUES];
        const uint64_t *values = fields + row->keys;
        size_t keys = row->keys, words = table_row_words(row->kind, keys);
        memcpy(fields, row->fields, (words - 1) * sizeof *fields);
        if (row->kind == round.kind && weight_class(row) <= heaviest &&
            next_loss(row) == round.loss)
            coarsen_key(row->kind, fields, &keys);
        word += words;
        table_add(totals, row->kind, fields, keys, values);
    }
    totals->coarsened |= 1U << round.kind;
}

/* Returns false if nothing can be given up. */
static bool coarsen(struct totals *totals, enum key_loss worst)
{
    struct coarser_round round = {0};
    if (!choose_rows(totals, worst, &round))
        return false;
    coarsen_rows(totals, round);
    return true;
}

void table_drop_comms(struct totals *totals)
{
    coarsen_rows(totals, (struct coarser_round){TOTALS_COLLECTIVE, LOSS_OF_CONTEXT});
}

void table_make_room(struct totals *totals)
{
    while ((totals->used > totals->capacity / 4 * 3 ||
            totals->rows > table_most_rows(totals) / 4 * 3) &&
           coarsen(totals, LOSS_OF_ALL))
        continue;
}

void totals_shrink(struct totals *totals, size_t size)
{
    while (totals_encoded_size(totals) > size) {
        if (totals->bins.count > LEAST_BINS && table_encoded_bins_size(totals) > size / 4)
            table_double_bins(totals);
        else if (!coarsen(totals, LOSS_OF_TRAFFIC))
            return;
    }
}
