#include "pmpi/budget/steps.h"

/* Each takes room in every stretch, and a program may put the step's number in its name. */
enum { MOST_NAMES = 8 };

static uint32_t regions[MOST_NAMES];
static _Atomic uint32_t count;

void steps_add(uint32_t region)
{
    if (count == MOST_NAMES)
        return;
    regions[count] = region;
    count++;
}

bool steps_have(void *context, uint32_t region)
{
    (void)context;
    for (uint32_t i = 0, end = count; i < end; i++)
        if (regions[i] == region)
            return true;
    return false;
}
