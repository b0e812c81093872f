#include "tests/unit/unit.h"

#include <stdio.h>

#include "trace/base/pool.h"
#include "trace/base/workers.h"
#include "trace/team/team.h"

static void map_agrees_with_a_plain_array(void **state)
{
    (void)state;
    enum { KEYS = 300 };
    uint64_t expected[KEYS], seed = 1;
    struct map map = {0};
    for (int key = 0; key < KEYS; key++)
        expected[key] = MAP_ABSENT;
    for (uint64_t step = 0; step < 100000; step++) {
        uint64_t key = random_below(&seed, KEYS), scattered = hash_combine(7, key);
        assert_int_equal(map_get(&map, scattered), expected[key]);
        if (random_below(&seed, 2)) {
            assert_int_equal(map_put(&map, scattered, step), TRACE_OK);
            expected[key] = step;
        } else {
            assert_int_equal(map_take(&map, scattered), expected[key]);
            expected[key] = MAP_ABSENT;
        }
    }
    map_free(&map);
}

static void pool_numbers_strings_by_first_appearance(void **state)
{
    (void)state;
    struct pool pool = {0};
    for (uint32_t i = 0, number = 0; i < 2000; i++) {
        char text[16];
        snprintf(text, sizeof text, "name %u", i % 1000);
        assert_int_equal(pool_intern_text(&pool, text, &number), TRACE_OK);
        assert_int_equal(number, i % 1000);
        assert_string_equal(pool_text(&pool, number), text);
    }
    pool_free(&pool);
}

static trace_status count_or_fail(void *context, size_t index, unsigned worker)
{
    (void)worker;
    ((int *)context)[index]++;
    return index == 99 ? trace_fail("job %zu", index) : TRACE_OK;
}

static void workers_run_each_job_once_and_pass_on_a_failure(void **state)
{
    (void)state;
    int runs[100] = {0};
    assert_int_equal(workers_run(4, 100, count_or_fail, runs), TRACE_FAILED);
    assert_string_equal(trace_error(), "job 99");
    for (int i = 0; i < 100; i++)
        assert_int_equal(runs[i], 1);
}

static void every_rank_lies_in_the_range_of_its_owner(void **state)
{
    (void)state;
    for (struct team team = {.size = 1}; team.size < 20; team.size++) {
        for (uint32_t rank = 0, ranks = 13; rank < ranks; rank++) {
            uint32_t owner = team_owner(&team, ranks, rank);
            assert_in_range(rank, team_first_rank(&team, ranks, owner),
                            team_first_rank(&team, ranks, owner + 1) - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_a_plain_array),
        cmocka_unit_test(pool_numbers_strings_by_first_appearance),
        cmocka_unit_test(workers_run_each_job_once_and_pass_on_a_failure),
        cmocka_unit_test(every_rank_lies_in_the_range_of_its_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
