#include "tests/unit/unit.h"

#include "trace/base/paged_array.h"

enum { ITEMS = 40000, READERS = 3, STEPS = 300000 };

/* Readers that move in order, as the merger's do, make pages move in runs. */
static void agree_with_a_plain_array(size_t pages)
{
    static uint64_t expected[ITEMS];
    uint64_t seed = pages, indexes[READERS] = {0};
    struct paged_array array;
    paged_start(&array, sizeof *expected, pages * PAGED_PAGE_ITEMS * sizeof *expected, ".");
    for (uint64_t step = 1; step <= STEPS; step++) {
        if (array.count < ITEMS && (step == 1 || step % 4 == 0)) {
            expected[array.count] = step;
            *(uint64_t *)paged_append(&array) = step;
        }
        uint64_t *index = &indexes[random_below(&seed, READERS)];
        *index =
            (random_below(&seed, 5000) ? *index + 7 : random_below(&seed, ITEMS)) % array.count;
        assert_int_equal(*(const uint64_t *)paged_read(&array, *index), expected[*index]);
        if (random_below(&seed, 20) == 0)
            *(uint64_t *)paged_change(&array, *index) = expected[*index] = step;
    }
    assert_int_equal(array.status, TRACE_OK);
    assert_true(array.pages_in_file > pages);
    paged_free(&array);
}

static void a_cache_of_any_size_keeps_the_items(void **state)
{
    (void)state;
    for (size_t pages = 1; pages <= 256; pages *= 4)
        agree_with_a_plain_array(pages);
}

static void items_that_were_never_written_are_zero(void **state)
{
    (void)state;
    struct paged_array array;
    paged_start(&array, sizeof(uint64_t), PAGED_PAGE_ITEMS * sizeof(uint64_t), ".");
    for (uint64_t i = 0; i < ITEMS; i += 1001)
        *(uint64_t *)paged_change(&array, i) = i;
    for (uint64_t i = 0; i < 2 * (uint64_t)ITEMS; i++)
        assert_int_equal(*(const uint64_t *)paged_read(&array, i),
                         i < ITEMS && i % 1001 == 0 ? i : 0);
    paged_free(&array);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_cache_of_any_size_keeps_the_items),
                                       cmocka_unit_test(items_that_were_never_written_are_zero)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
