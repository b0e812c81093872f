#include "pmpi/record/bounded.h"

#include "pmpi/budget/grid.h"
#include "pmpi/guest/section.h"
#include "pmpi/record/settings.h"

/* In place of the file's size, once its space is reused. */
static const uint64_t NO_LONGER_APPENDING = UINT64_MAX / 2;

static const struct budget_host *host;
static _Atomic uint64_t file_size, append_limit;

static struct section_lock lock;
static bool is_reusing;
static uint64_t origin;

static bool has_budget(void)
{
    return settings.max_size >= BUDGET_LEAST;
}

void bounded_open(const struct budget_host *opened, uint64_t size)
{
    host = opened;
    file_size = size;
    append_limit = has_budget() ? budget_open(settings.max_size, host) : settings.max_size;
}

static void advance(struct clock_values now)
{
    grid_advance(now.ticks, now.monotonic - origin);
}

/* Blocks that other threads are still appending lie before the size that this takes. */
static int store(const struct budget_block *block)
{
    section_lock(&lock);
    if (!is_reusing) {
        is_reusing = true;
        budget_reuse(atomic_exchange(&file_size, NO_LONGER_APPENDING));
    }
    advance(clock_read_all());
    int error = budget_store(block);
    section_unlock(&lock);
    return error;
}

int bounded_append(const struct budget_block *block, void (*cut_file)(uint64_t size))
{
    uint64_t offset = file_size, size = sizeof *block->head + block->head->size;
    do {
        if (offset + size > append_limit)
            return has_budget() ? store(block) : BUDGET_EXHAUSTED;
    } while (!atomic_compare_exchange_weak(&file_size, &offset, offset + size));
    int error = host->write(offset, block->head, block->records);
    /* The block is still whole in its slot, so a torn copy would only look like damage. */
    if ((error == ENOSPC || error == EDQUOT) && file_size != NO_LONGER_APPENDING)
        cut_file(offset);
    return error || !has_budget() || budget_note(block, offset) ? error : ENOMEM;
}

bool bounded_is_busy(void)
{
    return lock.owner == guest_thread();
}

bool bounded_has_reached_budget(void)
{
    return is_reusing && budget_is_reached();
}

static uint64_t in_nanoseconds(double seconds)
{
    return seconds == SETTINGS_NEVER ? GRID_NEVER : (uint64_t)(seconds * 1e9);
}

void bounded_set_origin(uint64_t nanoseconds)
{
    section_lock(&lock);
    if (grid.init == GRID_NEVER && has_budget()) {
        struct clock_values now = clock_read_all();
        origin = nanoseconds;
        grid_open(now.ticks, now.monotonic - origin, in_nanoseconds(settings.start),
                  in_nanoseconds(settings.stop));
        if (grid.is_limited)
            append_limit = 0;
    }
    section_unlock(&lock);
}

void bounded_note_time(struct clock_values now)
{
    if (!section_try_lock(&lock))
        return;
    advance(now);
    section_unlock(&lock);
}

static void start_detail(void *unused)
{
    (void)unused;
    section_lock(&lock);
    advance(clock_read_all());
    grid_start_now();
    section_unlock(&lock);
}

void bounded_start_detail(void)
{
    if (grid.start == GRID_NEVER && grid.is_limited)
        section_run(start_detail, NULL);
}

void bounded_note_last_call(uint64_t time)
{
    section_lock(&lock);
    grid.last_call = time;
    section_unlock(&lock);
}

int bounded_finish(void)
{
    section_lock(&lock);
    int error = is_reusing ? budget_finish() : 0;
    section_unlock(&lock);
    return error;
}
