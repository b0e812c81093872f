/*
 * Shares out running totals, such as the time in MPI or a counter, among the regions that a thread
 * visits. A visit inside another to the same region adds nothing to its total.
 */
#ifndef MPITRACE_PROFILE_STAYS_H
#define MPITRACE_PROFILE_STAYS_H

#include "trace/analysis/study.h"

enum { STAY_FIGURES = 5 };

/* Sets the running totals at a time. The times never run backward. */
typedef void stay_gauge(void *context, uint64_t time, uint64_t figures[STAY_FIGURES]);

/* All visits of one thread to one region. */
struct stay {
    uint32_t region;
    uint32_t parent; /* that every outermost visit lies in, or NONE */
    uint32_t open;
    uint64_t visits;
    uint64_t total[STAY_FIGURES], self[STAY_FIGURES];
};

/* A zeroed one is empty. */
struct stays {
    ARRAY(struct stay) list;
    struct map places; /* in the list, by region */
};

/* Adds to the stays, which can so sum up several threads. */
trace_status stays_measure(struct stays *stays, const struct model *model,
                           const struct timeline *line, stay_gauge *gauge, void *context);

void stays_free(struct stays *stays);

/* The reader keeps a visit that ends just as the window starts. */
static inline bool visit_counts(const struct model *model, const struct visit *visit)
{
    return !model->from || visit->leave > model->from;
}

#endif
