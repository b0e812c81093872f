/* The kernel does not raise the pager's faults, so it must never be given a block as it is. */
#include "tests/unit/unit.h"

#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/spill/pager.h"
#include "viewer/cli/output.h"

enum { SIZE = 1 << 20 };

/* So only the unit that was touched last is mapped. */
static uint64_t allow_nothing(uint64_t mapped)
{
    (void)mapped;
    return 0;
}

static void abandon(const char *folder)
{
    (void)folder;
    abort();
}

static bool print_to(int file, const char *block)
{
    FILE *usual = stdout;
    fflush(usual);
    int saved = dup(STDOUT_FILENO);
    dup2(file, STDOUT_FILENO);
    assert_int_equal(output_replace_stdout(), TRACE_OK);
    bool is_printed = fwrite(block, 1, SIZE, stdout) == SIZE && fclose(stdout) == 0;
    stdout = usual;
    dup2(saved, STDOUT_FILENO);
    close(saved);
    return is_printed;
}

static void test_blocks_that_are_not_mapped_are_written_and_read(void **state)
{
    (void)state;
    pager_configure(allow_nothing, abandon);
    char *block = pager_allocate(SIZE), *copy = pager_allocate(SIZE);
    FILE *stream = tmpfile();
    assert_true(block && copy && stream);
    int file = fileno(stream);
    for (size_t i = 0; i < SIZE; i++)
        block[i] = hash_combine(0, i);
    assert_true(print_to(file, block));
    assert_true(file_write(file, block, SIZE));
    assert_true(file_write_at(file, block, SIZE, 2 * SIZE));
    for (int part = 0; part < 3; part++) {
        memset(copy, 0, SIZE);
        assert_int_equal(file_read_at(file, copy, SIZE, part * SIZE), SIZE);
        for (size_t i = 0; i < SIZE; i++)
            assert_int_equal(copy[i], (char)hash_combine(0, i));
    }
    fclose(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_blocks_that_are_not_mapped_are_written_and_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
