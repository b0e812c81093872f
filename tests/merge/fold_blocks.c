/*
 * Folds the blocks of one stream that a test has chosen, as the tracer does past its budget.
 *
 * usage: fold_blocks EDGE_ROOM STATE_ROOM [COMM,KEY,PEER,PEER...]...
 *
 * It reads blocks, each after a byte that is 1 to keep it. It writes the bytes of each stretch, and
 * then those of the totals, each after its size in four bytes.
 */
#include <stdio.h>
#include <string.h>

#include "trace/journal/totals/edge.h"

enum { ROOM = 4 << 20 };

static char **comms;
static struct edge_counts edge;
static struct totals_state state;
static struct totals_stretch stretch;
static uint8_t out[ROOM];

/* The number at that place of the communicator's argument. */
static uint64_t field_of(uint32_t comm, uint32_t place, uint64_t otherwise)
{
    for (char **text = comms; *text; text++) {
        char *at = *text;
        if (strtoull(at, &at, 10) != comm)
            continue;
        for (uint32_t i = 1; *at; i++) {
            uint64_t value = strtoull(at + 1, &at, 10);
            if (i == place)
                return value;
        }
    }
    return otherwise;
}

static uint32_t world_rank(void *context, enum journal_kind definition, uint32_t number,
                           uint32_t peer)
{
    (void)context;
    return definition == JOURNAL_COMM ? field_of(number, 2 + peer, JOURNAL_ANY) : JOURNAL_ANY;
}

static uint64_t comm_key(void *context, uint32_t number)
{
    (void)context;
    return field_of(number, 1, 0);
}

static void write_out(uint32_t size)
{
    fwrite(&size, sizeof size, 1, stdout);
    fwrite(out, 1, size, stdout);
}

static void write_stretch(size_t edge_room, size_t state_room)
{
    totals_state_shrink(&state, state_room);
    uint8_t *at = out + totals_state_encode(&state, &(uint64_t){0}, out, ROOM / 2);
    at = totals_stretch_encode(&stretch, at);
    write_out(at - out + edge_encode(&edge, at, edge_room));
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    size_t edge_room = atol(arguments[1]), state_room = atol(arguments[2]);
    comms = arguments + 3;
    edge_start(&edge, &(struct edge_names){NULL, world_rank, comm_key, NULL});
    const struct totals_hooks hooks = edge_hooks(&edge);
    static _Alignas(64) uint8_t totals_memory[ROOM], fold_memory[4 * ROOM];
    static _Alignas(64) uint8_t bytes[2 * JOURNAL_SLOT_SIZE];
    if (totals_fold_size() > sizeof fold_memory)
        return 1;
    struct totals *totals = totals_create(totals_memory, sizeof totals_memory);
    struct totals_fold *fold = totals_fold_create(fold_memory, &hooks);
    struct journal_block *block = (void *)bytes;
    bool was_kept = true;
    for (int is_kept; (is_kept = getchar()) != EOF; was_kept = is_kept) {
        if (fread(block, sizeof *block, 1, stdin) != 1 || block->size > JOURNAL_SLOT_SIZE ||
            fread(block + 1, 1, block->size, stdin) != block->size)
            return 1;
        if (is_kept && !was_kept)
            write_stretch(edge_room, state_room);
        if (was_kept) {
            edge_clear(&edge);
            stretch = (struct totals_stretch){0};
        }
        if (!totals_fold_block(fold, &state, block, block->size, is_kept ? NULL : totals,
                               is_kept ? NULL : &stretch))
            return 1;
    }
    if (!was_kept)
        write_stretch(edge_room, state_room);
    write_out(totals_encode(totals, &(uint64_t){0}, out, ROOM));
    return 0;
}
