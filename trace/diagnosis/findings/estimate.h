/* An amount as measured, with the least and the most that an error of the clocks leaves possible.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_ESTIMATE_H
#define MPITRACE_DIAGNOSIS_FINDINGS_ESTIMATE_H

#include <math.h>

struct estimate {
    double value, least, most;
};

static inline struct estimate estimate_around(double value, double below, double above)
{
    return (struct estimate){value, fdim(value, below), value + above};
}

static inline struct estimate estimate_exact(double value)
{
    return (struct estimate){value, value, value};
}

static inline struct estimate estimate_sum(struct estimate a, struct estimate b)
{
    return (struct estimate){a.value + b.value, a.least + b.least, a.most + b.most};
}

static inline struct estimate estimate_product(struct estimate a, struct estimate b)
{
    return (struct estimate){a.value * b.value, a.least * b.least, a.most * b.most};
}

static inline struct estimate estimate_min(struct estimate a, struct estimate b)
{
    return (struct estimate){fmin(a.value, b.value), fmin(a.least, b.least), fmin(a.most, b.most)};
}

static inline struct estimate estimate_max(struct estimate a, struct estimate b)
{
    return (struct estimate){fmax(a.value, b.value), fmax(a.least, b.least), fmax(a.most, b.most)};
}

#endif
