#include "tests/unit/unit.h"

#include "trace/merge/store.h"

enum { ITEMS = 40000, READERS = 3, STEPS = 300000 };

/* Readers that move in order, as the merger's do, make pages move in runs. */
static void agree_with_a_plain_array(size_t pages)
{
    static uint64_t expected[ITEMS];
    uint64_t seed = pages, places[READERS] = {0};
    struct store store;
    store_start(&store, sizeof *expected, pages * STORE_PAGE_ITEMS * sizeof *expected, ".");
    for (uint64_t step = 1; step <= STEPS; step++) {
        if (store.count < ITEMS && (step == 1 || step % 4 == 0)) {
            expected[store.count] = step;
            *(uint64_t *)store_append(&store) = step;
        }
        uint64_t *place = &places[random_below(&seed, READERS)];
        *place =
            (random_below(&seed, 5000) ? *place + 7 : random_below(&seed, ITEMS)) % store.count;
        assert_int_equal(*(const uint64_t *)store_read(&store, *place), expected[*place]);
        if (random_below(&seed, 20) == 0)
            *(uint64_t *)store_change(&store, *place) = expected[*place] = step;
    }
    assert_int_equal(store.status, TRACE_OK);
    assert_true(store.pages_in_file > pages);
    store_free(&store);
}

static void a_store_of_any_size_keeps_its_items(void **state)
{
    (void)state;
    for (size_t pages = 1; pages <= 256; pages *= 4)
        agree_with_a_plain_array(pages);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_store_of_any_size_keeps_its_items)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
