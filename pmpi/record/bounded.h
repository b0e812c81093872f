/*
 * Connects a rank's threads and its clock to pmpi/budget, which keeps the journal within
 * MPITRACE_MAX_SIZE, and to the time between MPITRACE_START and MPITRACE_STOP. Call these in a
 * section. Past the budget they wait for each other, and for no other lock.
 */
#ifndef MPITRACE_RECORD_BOUNDED_H
#define MPITRACE_RECORD_BOUNDED_H

#include "pmpi/budget/budget.h"
#include "pmpi/record/clock.h"

/* For a journal that holds `size` bytes so far. */
void bounded_open(const struct budget_host *opened, uint64_t size);

/* Returns an errno, BUDGET_EXHAUSTED or 0. Safe in a signal handler, unless bounded_is_busy(). */
int bounded_append(const struct budget_block *block, void (*cut_file)(uint64_t size));

/* Whether the calling thread was interrupted in one of these functions. Also outside a section. */
bool bounded_is_busy(void);

/* Whether the budget was reached, so that detail was given up for it. */
bool bounded_has_reached_budget(void);

/* In MPI_Init, with this rank's CLOCK_MONOTONIC at rank 0's. Only the first call counts. */
void bounded_set_origin(uint64_t nanoseconds);

/* With each heartbeat. It never waits. */
void bounded_note_time(struct clock_values now);

/* At MPI_Pcontrol(1). Also outside a section. */
void bounded_start_detail(void);

/* Before the last blocks, with the time of the last call's end. */
void bounded_note_last_call(uint64_t time);

/* After them. Returns as bounded_append() does. */
int bounded_finish(void);

#endif
