/*
 * Takes the input for encoded totals and a state, and for the blocks of a stream that go on from
 * there. Whatever comes of folding those must encode, and decode to the same again.
 */
#include "tests/fuzz/fuzz.h"
#include "trace/journal/journal.h"
#include "trace/journal/totals/fold.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { ROOM = 1 << 20 };

static struct totals_state state;
static _Alignas(64) uint8_t memory[2][TOTALS_LEAST_MEMORY];
static uint8_t encoded[2][ROOM];

static void visit_name(void *context, enum journal_kind definition, uint64_t number)
{
    (void)context, (void)definition, (void)number;
}

static void fold_file(struct totals_fold *fold, const uint8_t *file, size_t size,
                      struct totals *totals)
{
    if (size < sizeof(struct journal_block) || size > JOURNAL_MAX_BLOCK_SIZE)
        return;
    struct journal_block *block =
        memset(malloc(size + TOTALS_PADDING), 0xff, size + TOTALS_PADDING);
    memcpy(block, file, size);
    struct totals_stretch stretch = {0};
    totals_fold_start(fold, &state, block, size - sizeof *block);
    totals_fold_until(fold, block->checksum & 0xff, NULL, NULL);
    totals_fold_until(fold, size, totals, &stretch);
    free(block);
}

static size_t encode(const struct totals *totals, uint8_t *out)
{
    size_t size = totals_encode(totals, &(uint64_t){0}, out, ROOM);
    if (size > totals_encoded_size(totals))
        abort();
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct totals_fold *fold;
    fold = fold ? fold : totals_fold_create(calloc(1, totals_fold_size()), NULL);
    struct totals *totals = totals_create(memory[0], sizeof memory[0]);
    struct totals *again = totals_create(memory[1], sizeof memory[1]);
    const uint8_t *end = data + size;
    const struct span literals = {data, data + fuzz_file_length(data, end)};
    totals_state_clear(&state);
    totals_decode(totals, literals);
    totals_state_decode(&state, literals);
    totals_stretch_decode(&(struct totals_stretch){0}, literals);
    for (const uint8_t *file = fuzz_next_file(data, end); file < end;
         file = fuzz_next_file(file, end))
        fold_file(fold, file, fuzz_file_length(file, end), totals);
    totals_visit_names(totals, visit_name, NULL);
    totals_state_visit_names(&state, visit_name, NULL);
    totals_state_shrink(&state, 200);
    totals_state_encode(&state, &(uint64_t){0}, encoded[0], ROOM);
    totals_shrink(totals, size % 2 ? 1000 : ROOM);
    totals->bins.count = 0; /* empty ones at either end would not come back */
    size_t length = encode(totals, encoded[0]);
    if (!totals_decode(again, (struct span){encoded[0], encoded[0] + length}) ||
        encode(again, encoded[1]) != length || memcmp(encoded[0], encoded[1], length) != 0)
        abort();
    return 0;
}
