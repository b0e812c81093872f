/* The free ranges of a journal that reuses its space. */
#ifndef MPITRACE_BUDGET_SPACE_H
#define MPITRACE_BUDGET_SPACE_H

#include <stdbool.h>
#include <stdint.h>

/* Without memory to list it, the range is not used again. */
void space_give(uint64_t offset, uint64_t size);

/* Takes from the smallest range that has room, which leaves large ones for large blocks. */
bool space_take(uint64_t size, uint64_t *offset);

/* The first free range from `*offset` on, as far as it was ever taken. Returns its size, or 0. */
uint64_t space_next_stale(uint64_t *offset);

uint64_t space_total(void);
uint64_t space_largest(void);

#endif
