#include "tests/unit/unit.h"

#include "trace/base/spool.h"

enum { RECORDS = 400000 };

/* Record number i is the varint of i. Log 0 gets half of them, so that it has long segments. */
static void agree_with_plain_lists(size_t memory, uint64_t logs)
{
    static uint64_t keys[RECORDS];
    uint64_t seed = memory + logs, read = 0;
    struct spool spool;
    struct spool_reader reader = {0};
    spool_start(&spool, memory, ".");
    for (uint64_t i = 0; i < RECORDS; i++) {
        uint8_t record[VARINT_MAX_SIZE];
        keys[i] = random_below(&seed, 2) * random_below(&seed, logs);
        assert_non_null(spool_append(&spool, keys[i], record, varint_put(record, i) - record));
    }
    assert_true(spool.file_size > 0);
    for (uint64_t key = 0; key <= logs; key++) {
        spool_read_start(&reader, &spool, key);
        for (uint64_t number, least = 0; spool_read_more(&reader); least = number + 1, read++) {
            assert_true(varint_read(&reader.records, &number));
            assert_in_range(number, least, RECORDS - 1);
            assert_int_equal(keys[number], key);
        }
    }
    assert_int_equal(read, RECORDS);
    assert_int_equal(spool.status, TRACE_OK);
    spool_read_finish(&reader);
    spool_free(&spool);
}

static void each_log_comes_back_whole_and_in_order(void **state)
{
    (void)state;
    for (size_t memory = 1 << 12; memory <= 1 << 20; memory *= 16)
        for (uint64_t logs = 1; logs <= 1000; logs *= 10)
            agree_with_plain_lists(memory, logs);
}

static void a_folder_that_cannot_be_written_is_named(void **state)
{
    (void)state;
    static const uint8_t record[1000];
    struct spool spool;
    spool_start(&spool, 1, "absent");
    assert_non_null(spool_append(&spool, 0, record, sizeof record));
    assert_null(spool_append(&spool, 0, record, sizeof record));
    assert_string_equal(trace_error(),
                        "cannot use a scratch file in absent: No such file or directory");
    spool_free(&spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_log_comes_back_whole_and_in_order),
                                       cmocka_unit_test(a_folder_that_cannot_be_written_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
