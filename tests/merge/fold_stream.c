/*
 * fold_stream BLOCKS MEMORY SIZE SEED: folds a file of one stream's blocks into totals of MEMORY
 * bytes, shrinks them to SIZE, and prints what their encoding holds, with the stream's last state.
 *
 * With a SEED other than 0 it works as a tracer past its budget does. It passes over about half of
 * the blocks, and folds those afterwards from their encoded states, the last one first. All totals
 * go through their encoding in small pieces.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/map.h"
#include "trace/journal/totals/fold.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), exit(1)))

enum { MOST_BYTES = 1 << 24, MOST_BLOCKS = 1 << 16 };

struct kept_block {
    const uint8_t *bytes;
    uint8_t *state;
    size_t state_size;
};

static uint8_t input[MOST_BYTES], encoded[MOST_BYTES];
static struct kept_block kept[MOST_BLOCKS];
static struct totals_state state, earlier_state;
static struct totals_stretch stretch;
static struct totals_fold *fold;

static void print(const char *name, const uint64_t *key, size_t keys, const uint64_t *values,
                  size_t count)
{
    fputs(name, stdout);
    for (size_t i = 0; i < keys + count; i++)
        printf(i == keys ? " : %" PRIu64 : " %" PRIu64, i < keys ? key[i] : values[i - keys]);
    puts(count ? "" : " :");
}

static void print_row(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                      const uint64_t *values)
{
    char name[16];
    (void)context;
    snprintf(name, sizeof name, "%u", kind);
    print(name, key, keys, values, totals_shapes[kind].values);
}

static void print_bin(void *context, uint64_t time, unsigned shift, struct totals_bin bin)
{
    (void)context;
    print("bin", (uint64_t[]){time, shift}, 2, (uint64_t[]){bin.mpi, bin.unrecorded}, 2);
}

static void print_records(void *context, unsigned kind, const uint64_t *fields, uint64_t count)
{
    (void)context;
    if (kind == JOURNAL_SEND || kind == JOURNAL_ISEND || kind == JOURNAL_COLLECTIVE)
        print("counted", (uint64_t[]){kind, fields[0], fields[1], fields[2]}, 4, &count, 1);
}

/* Communicators from 100 on have the world's ranks in reverse. */
static uint32_t world_rank(void *context, enum journal_kind definition, uint32_t number,
                           uint32_t peer)
{
    (void)context;
    return definition == JOURNAL_COMM && number >= 100 ? 7 - peer : JOURNAL_ANY;
}

static struct span encode_totals(const struct totals *totals)
{
    uint8_t *end = encoded;
    size_t size;
    for (uint64_t progress = 0; (size = totals_encode(totals, &progress, end, TOTALS_LEAST_PIECE));)
        end += size;
    REQUIRE((size_t)(end - encoded) <= totals_encoded_size(totals));
    return (struct span){encoded, end};
}

static struct kept_block keep(const uint8_t *bytes)
{
    struct kept_block block = {bytes, malloc(totals_state_encoded_size(&state)), 0};
    block.state_size =
        totals_state_encode(&state, &(uint64_t){0}, block.state, totals_state_encoded_size(&state));
    return block;
}

/* Returns the block's end. It is copied so that the sanitizer sees any read past its padding. */
static const uint8_t *fold_block(const uint8_t *bytes, struct totals_state *from,
                                 struct totals *totals)
{
    struct journal_block head;
    memcpy(&head, bytes, sizeof head);
    size_t size = sizeof head + head.size;
    struct journal_block *block =
        memset(malloc(size + TOTALS_PADDING), 0xff, size + TOTALS_PADDING);
    memcpy(block, bytes, size);
    REQUIRE(totals_fold_block(fold, from, block, head.size, totals, totals ? &stretch : NULL));
    free(block);
    return bytes + size;
}

static void fold_kept(const struct kept_block *block, struct totals *totals, struct totals *spare)
{
    REQUIRE(totals_state_decode(&earlier_state,
                                (struct span){block->state, block->state + block->state_size}));
    totals_clear(spare);
    fold_block(block->bytes, &earlier_state, spare);
    if ((block - kept) % 2)
        totals_add(totals, spare);
    else
        REQUIRE(totals_decode(totals, encode_totals(spare)));
    free(block->state);
}

static void print_state(void)
{
    for (size_t i = 0; i < state.depth; i++) {
        const struct totals_frame *frame = &state.frames[i];
        print("frame", (uint64_t[]){i}, 1,
              (uint64_t[]){frame->kind, frame->fields[0], frame->entered}, 3);
    }
    for (size_t i = 0; i < state.request_count; i++) {
        const struct totals_request *request = &state.requests[i];
        print("request", &request->number, 1,
              (uint64_t[]){request->kind, request->site.address, request->posted}, 3);
    }
    print("forgotten", NULL, 0, &state.forgotten_requests, 1);
}

int main(int count, char **arguments)
{
    REQUIRE(count == 5);
    FILE *file = fopen(arguments[1], "rb");
    REQUIRE(file);
    const uint8_t *end = input + fread(input, 1, sizeof input, file);
    fclose(file);
    size_t memory = strtoull(arguments[2], NULL, 10), size = strtoull(arguments[3], NULL, 10);
    uint64_t seed = strtoull(arguments[4], NULL, 10);
    struct totals *totals = totals_create(malloc(memory), memory);
    struct totals *spare = totals_create(malloc(memory), memory);
    fold = totals_fold_create(calloc(1, totals_fold_size()),
                              &(struct totals_hooks){NULL, world_rank, print_records, NULL});
    size_t kept_count = 0;
    for (const uint8_t *at = input; at < end;) {
        bool is_kept = seed && hash_combine(seed, at - input) % 2 && kept_count < MOST_BLOCKS;
        if (is_kept)
            kept[kept_count++] = keep(at);
        at = fold_block(at, &state, is_kept ? NULL : totals);
    }
    while (kept_count)
        fold_kept(&kept[--kept_count], totals, spare);
    totals_shrink(totals, size);
    struct span bytes = encode_totals(totals);
    struct totals_reader reader = {NULL, print_row, print_bin, 0};
    REQUIRE(totals_read(&reader, bytes));
    print("encoded", NULL, 0, (uint64_t[]){bytes.end - bytes.at, reader.coarsened}, 2);
    struct totals_stretch sums = {0};
    REQUIRE(totals_stretch_decode(
        &sums, (struct span){encoded, totals_stretch_encode(&stretch, encoded)}));
    print("stretch", NULL, 0,
          (uint64_t[]){sums.begin, sums.end, sums.calls, sums.mpi, sums.unrecorded, sums.losses},
          6);
    print_state();
    free(totals);
    free(spare);
    free(fold);
    return 0;
}
