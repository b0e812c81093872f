#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "tests/unit/unit.h"

#include <stdio.h>

#include "trace/base/files.h"
#include "trace/base/pool.h"
#include "trace/base/staging.h"
#include "trace/base/varint.h"
#include "trace/base/workers.h"
#include "trace/journal/checksum.h"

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

static void a_staged_folder_appears_whole_or_not_at_all(void **state)
{
    (void)state;
    struct staging folder, file;
    struct stat facts;
    char path[PATH_MAX];
    umask(027);
    for (int publish = 0; publish < 2; publish++) {
        assert_true(staging_create_folder(&folder, "folder"));
        assert_int_equal(close(staging_create_file(&file, file_join(path, folder.path, "a"), 0666)),
                         0);
        assert_true(staging_publish(&file, path));
        assert_int_equal(access("folder", F_OK), -1);
        snprintf(path, sizeof path, "%s", folder.path);
        assert_true(!publish || staging_publish(&folder, "folder"));
        staging_discard(&folder);
        assert_int_equal(access(path, F_OK), -1);
    }
    assert_true(stat("folder", &facts) == 0 && facts.st_mode % 01000 == 0750);
    assert_true(stat("folder/a", &facts) == 0 && facts.st_mode % 01000 == 0640);
    assert_int_equal(staging_create_file(&file, "absent/a", 0666), -1);
    assert_true(errno == ENOENT && !*file.path);
    file_remove_tree("folder");
}

static void the_checksum_is_that_of_zlib(void **state)
{
    (void)state;
    static uint8_t bytes[70000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = random_below(&seed, 256);
    for (size_t size = 0; size + 16 < sizeof bytes; size += size < 300 ? 1 : 997) {
        uint32_t so_far = size % 2 ? random_below(&seed, UINT32_MAX) : 0;
        assert_int_equal(journal_checksum(so_far, bytes + size % 16, size),
                         crc32(so_far, bytes + size % 16, size));
    }
}

static void both_ways_write_the_same_varint(void **state)
{
    (void)state;
    for (uint32_t top = 1 << 14; top < 1 << 28; top *= 2) {
        for (uint32_t step = 0; step <= 1000; step++) {
            uint32_t value = top + (uint64_t)(top - 1) * step / 1000;
            uint8_t plain[VARINT_MAX_SIZE], quick[VARINT_MAX_SIZE];
            size_t size = varint_put(plain, value) - plain;
            assert_int_equal(varint_put_three_or_four(quick, value) - quick, size);
            assert_memory_equal(quick, plain, size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ways_write_the_same_varint),
        cmocka_unit_test(map_agrees_with_a_plain_array),
        cmocka_unit_test(pool_numbers_strings_by_first_appearance),
        cmocka_unit_test(workers_run_each_job_once_and_pass_on_a_failure),
        cmocka_unit_test(the_checksum_is_that_of_zlib),
        cmocka_unit_test(a_staged_folder_appears_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
