#include "trace/model/clock_error.h"

#include <math.h>

#include "trace/base/order.h"

/* Longer than any run, and a few such still add up without overflow. */
static const double LARGEST_ERROR = 0x1p60;

static uint64_t ticks_of(const struct definitions *defs, double nanoseconds)
{
    return fmin(ceil(nanoseconds * (defs->ticks_per_second / 1e9)), LARGEST_ERROR);
}

struct clock_error clock_error_find(const struct definitions *defs, uint64_t calls)
{
    if (defs->hosts.count < 2)
        return (struct clock_error){.known = true};
    uint64_t stated = 0, shift = 0, shifted = 0, mean;
    bool known = definitions_number(defs, NONE, PROPERTY_CLOCK_UNCERTAINTY, &stated);
    definitions_number(defs, NONE, PROPERTY_LARGEST_SHIFT, &shift);
    definitions_number(defs, NONE, PROPERTY_SHIFTED_EVENTS, &shifted);
    /* A larger shift refutes what the trace states. A cut lacks calls that the mean is about. */
    bool has_mean = definitions_number(defs, NONE, PROPERTY_CLOCK_MEAN_UNCERTAINTY, &mean) &&
                    shift <= stated && !definitions_property(defs, NONE, PROPERTY_CUT);
    uint64_t most = ticks_of(defs, later(stated, shift));
    uint64_t total = ticks_of(defs, has_mean ? fmax((double)mean * calls, stated) : INFINITY);
    return (struct clock_error){known, most, most ? total : 0, shifted ? ticks_of(defs, shift) : 0,
                                ticks_of(defs, (double)shift * shifted)};
}

uint64_t clock_error_of_spans(const struct clock_error *error, uint64_t count)
{
    return fmin(2.0 * error->most * count, error->total);
}
