/*
 * The communicators, windows and files that the program holds, so that later records may name them.
 * These functions are for any thread, and take no lock.
 */
#ifndef MPITRACE_BUDGET_HELD_H
#define MPITRACE_BUDGET_HELD_H

#include <stdbool.h>

#include "trace/journal/totals/totals.h"

/*
 * Before its definition is written, or while it is held already: it then takes one more removal.
 * `definition` is COMM, WINDOW or FILE.
 */
void held_add(enum journal_kind definition, uint32_t number);

void held_remove(enum journal_kind definition, uint32_t number);

/*
 * Also visits those that were removed last, since the record of that may be yet to come. Returns
 * false if there were ever too many to list.
 */
bool held_visit(totals_name_visitor *visit);

/*
 * Before a group is used. Returns a number that changes whenever groups may have been dropped. A
 * group must be defined again unless it was with the same number.
 */
uint32_t held_use_group(uint64_t key);

/* Changes that number, and visits the groups that were used last. */
void held_renew_groups(void (*visit)(uint64_t key));

/* No number has been this high. */
uint32_t held_number_limit(void);

#endif
