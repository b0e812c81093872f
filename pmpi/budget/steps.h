/* The regions that are steps of a loop. Stretches count their visits, so that later ones keep their
 * numbers. */
#ifndef MPITRACE_BUDGET_STEPS_H
#define MPITRACE_BUDGET_STEPS_H

#include <stdbool.h>
#include <stdint.h>

/* For one thread at a time, before the region is entered. Only the first few are taken. */
void steps_add(uint32_t region);

/* As in edge_names. */
bool steps_have(void *context, uint32_t region);

#endif
