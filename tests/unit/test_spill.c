#include "tests/unit/unit.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/base/order.h"
#include "trace/base/spill/sort.h"
#include "trace/base/spill/spill.h"
#include "trace/base/workers.h"

enum { ALLOWANCE = 1 << 19, BLOCKS = 16, STRIDE = 509, THREADS = 3 };

static _Atomic uint64_t most_mapped;

static uint64_t allow(uint64_t mapped)
{
    most_mapped = later(most_mapped, mapped);
    return ALLOWANCE;
}

static void abandon(const char *folder)
{
    (void)folder;
    abort();
}

struct marked_block {
    uint8_t *bytes;
    size_t size;
    uint64_t mark;
};

static bool is_intact(const struct marked_block *block, size_t size)
{
    for (size_t i = (size + STRIDE - 1) / STRIDE; i-- > 0;)
        if (block->bytes[i * STRIDE] != (uint8_t)hash_combine(block->mark, i))
            return false;
    return true;
}

/* Sizes go from a byte to eight extents. */
static trace_status churn(void *context, size_t index, unsigned worker)
{
    (void)context, (void)worker;
    struct marked_block blocks[BLOCKS] = {{0}};
    uint64_t seed = (uint64_t)index << 32;
    bool intact = true;
    for (int round = 0; round < 150; round++) {
        struct marked_block *block = &blocks[random_below(&seed, BLOCKS)];
        size_t size = 1 + random_below(&seed, (uint64_t)128 << random_below(&seed, 17));
        intact &= is_intact(block, block->size);
        if (block->bytes && random_below(&seed, 4) == 0) {
            pager_free(block->bytes);
            *block = (struct marked_block){0};
        }
        block->bytes = block->bytes ? pager_resize(block->bytes, size) : pager_allocate(size);
        if (!block->bytes)
            return trace_no_memory();
        intact &= is_intact(block, earlier(size, block->size));
        block->size = size;
        block->mark = seed;
        for (size_t i = 0; i * STRIDE < size; i++)
            block->bytes[i * STRIDE] = hash_combine(block->mark, i);
    }
    for (struct marked_block *block = blocks; block < blocks + BLOCKS; block++) {
        intact &= is_intact(block, block->size);
        if (block->bytes)
            pager_free(block->bytes);
    }
    return intact ? TRACE_OK : trace_fail("a block has changed");
}

static void blocks_keep_their_bytes(void)
{
    assert_int_equal(workers_run(THREADS, THREADS, churn, NULL), TRACE_OK);
    assert_in_range(most_mapped, ALLOWANCE / 2, ALLOWANCE);
    assert_false(pager_is_in_use());
}

struct item {
    uint32_t key, place, padding;
};

static int compare_items(const void *left, const void *right, void *context)
{
    (void)context;
    return compare_indexes(left, right);
}

static void sorting_keeps_the_order_of_equals(size_t count)
{
    uint64_t seed = count, sum = 0;
    struct item *items = pager_allocate(count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        items[i] = (struct item){random_below(&seed, 1000), i, 0};
        sum += hash_combine(items[i].key, i);
    }
    assert_true(spill_sort(items, count, sizeof *items, compare_items, NULL));
    for (size_t i = 0; i < count; i++) {
        sum -= hash_combine(items[i].key, items[i].place);
        assert_true(i == 0 || items[i - 1].key < items[i].key ||
                    (items[i - 1].key == items[i].key && items[i - 1].place < items[i].place));
    }
    assert_int_equal(sum, 0);
    pager_free(items);
}

static volatile char *unmapped_block;

/* Like one that prints a backtrace, it may use blocks itself. */
static void on_real_fault(int number)
{
    sigset_t faults;
    sigemptyset(&faults);
    pthread_sigmask(SIG_SETMASK, &faults, NULL);
    *unmapped_block = (char)number;
    _exit(*unmapped_block);
}

static void read_from(void *address)
{
    (void)*(volatile char *)address;
}

static void jump_to(void *address)
{
    void (*code)(void);
    memcpy(&code, &address, sizeof code);
    code();
}

static void is_a_crash(void (*access)(void *), void *address)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        access(address);
        _exit(0);
    }
    waitpid(child, &status, 0);
    assert_int_equal(WEXITSTATUS(status), SIGSEGV);
}

static void ignore_note(const char *format, ...)
{
    (void)format;
}

/* One test, since cmocka sets its own handler of SIGSEGV anew for each. */
static void test_the_pager(void **state)
{
    (void)state;
    signal(SIGSEGV, on_real_fault);
    spill_start(&(struct spill_request){SPILL_LEAST_MEMORY, ignore_note, abandon});
    pager_configure(allow, abandon);
    pager_review();
    blocks_keep_their_bytes();
    sorting_keeps_the_order_of_equals(21846); /* a run and one item */
    sorting_keeps_the_order_of_equals(150001);

    unmapped_block = pager_allocate(5 << 20);
    char *data = pager_allocate(5 << 20), *freed = pager_allocate(5 << 20);
    pager_free(freed);
    is_a_crash(read_from, freed);
    is_a_crash(jump_to, data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_pager)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
