#include "pmpi/budget/held.h"

#include <stdatomic.h>

enum { CELL_BITS = 16, CELLS = 1 << CELL_BITS, MOST_PROBES = 1024, RECENT = 64, KIND_BITS = 2 };

static const enum journal_kind kinds[1 << KIND_BITS] = {0, JOURNAL_COMM, JOURNAL_WINDOW,
                                                        JOURNAL_FILE};

static atomic_uint cells[CELLS], recent[RECENT], removals, number_limit;
static atomic_bool has_overflowed;

static _Atomic uint64_t recent_groups[RECENT];
static atomic_uint group_uses, group_edition;

static uint32_t cell_of(enum journal_kind definition, uint32_t number)
{
    return number << KIND_BITS | (definition == JOURNAL_COMM     ? 1
                                  : definition == JOURNAL_WINDOW ? 2
                                                                 : 3);
}

/* Neighbouring numbers share a page, so that a program with few handles touches few pages. */
static bool replace(uint32_t cell, uint32_t old, uint32_t new)
{
    uint32_t first = ((cell >> 6) * 0x9e3779b1U >> (32 - CELL_BITS)) + cell % 64;
    for (uint32_t i = 0; i < MOST_PROBES; i++) {
        atomic_uint *place = &cells[(first + i) % CELLS];
        if (*place == old && atomic_compare_exchange_strong(place, &(uint32_t){old}, new))
            return true;
    }
    return false;
}

void held_add(enum journal_kind definition, uint32_t number)
{
    for (uint32_t limit = number_limit;
         limit <= number && !atomic_compare_exchange_weak(&number_limit, &limit, number + 1);)
        continue;
    uint32_t cell = cell_of(definition, number);
    if (!has_overflowed && (cell >> KIND_BITS != number || !replace(cell, 0, cell)))
        has_overflowed = true;
}

void held_remove(enum journal_kind definition, uint32_t number)
{
    uint32_t cell = cell_of(definition, number);
    recent[removals++ % RECENT] = cell;
    if (!has_overflowed)
        replace(cell, cell, 0);
}

bool held_visit(totals_name_visitor *visit)
{
    for (size_t i = 0; i < CELLS + RECENT; i++) {
        uint32_t cell = i < CELLS ? cells[i] : recent[i - CELLS];
        if (cell)
            visit(NULL, kinds[cell % COUNT_OF(kinds)], cell >> KIND_BITS);
    }
    return !has_overflowed;
}

uint32_t held_use_group(uint64_t key)
{
    if (recent_groups[(group_uses - 1) % RECENT] != key)
        recent_groups[group_uses++ % RECENT] = key;
    return group_edition;
}

void held_renew_groups(void (*visit)(uint64_t key))
{
    group_edition++;
    for (size_t i = 0; i < RECENT; i++)
        visit(recent_groups[i]);
}

uint32_t held_number_limit(void)
{
    return number_limit;
}
