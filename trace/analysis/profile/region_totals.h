/*
 * Shares out running totals, such as the time in MPI or a counter, among the regions that a thread
 * visits. A visit inside another to the same region adds nothing to its total.
 */
#ifndef MPITRACE_ANALYSIS_PROFILE_REGION_TOTALS_H
#define MPITRACE_ANALYSIS_PROFILE_REGION_TOTALS_H

#include "trace/analysis/study.h"
#include "trace/base/keyed_array.h"

enum { TOTAL_FIGURES = 8 };

/* Sets the running totals at a time. The times never run backward. */
typedef void totals_reader(void *context, uint64_t time, uint64_t figures[TOTAL_FIGURES]);

/* All visits of one thread to one region. */
struct region_total {
    uint32_t region;
    uint32_t parent; /* that every outermost visit lies in, or NONE */
    uint32_t open;
    uint64_t visits;
    uint64_t total[TOTAL_FIGURES], self[TOTAL_FIGURES];
};

typedef KEYED_ARRAY(struct region_total) region_totals; /* by region */

/* Adds to the totals, which can so sum up several threads. */
trace_status region_totals_measure(region_totals *totals, const struct model *model,
                                   const struct timeline *line, totals_reader *read, void *context);

/* Parallel regions and what devices do have tables of their own. */
static inline bool region_counts(const struct model *model, uint32_t region)
{
    enum region_kind kind = model->defs.regions.items[region].kind;
    return kind != REGION_PARALLEL && kind != REGION_KERNEL && kind != REGION_COPY;
}

/* The reader keeps a visit that ends just as the window starts. */
static inline bool visit_counts(const struct model *model, const struct visit *visit)
{
    return (!model->from || visit->leave > model->from) && region_counts(model, visit->region);
}

#endif
