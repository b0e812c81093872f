#include "viewer/sections/estimates.h"

#include <fnmatch.h>

enum source {
    FROM_TOTALS,    /* and so exact, unless the window cuts them */
    FROM_TIMES,     /* that the trace has for each part of the run: exact in any window */
    FROM_DETAIL,    /* scaled */
    FROM_BOTH,      /* a total, less or divided by something that is scaled */
    FROM_EITHER,    /* the row says which */
    FROM_SAMPLES,   /* totals of their own */
    FROM_TREE_BASIS /* totals, unless the call tree is one of regions */
};

/* A pattern may match a key or a title. The first rule that applies counts. */
static const struct {
    const char *table, *column;
    enum source source;
} RULES[] = {
    {"@(calls|messages|steps|last_calls|never_*|resources)", "*", FROM_TIMES},
    {"*", "@(ranks|*_threads|min_bytes|max_bytes|depth|vector_*)", FROM_TIMES},
    {"@(findings|withheld)", "*seconds", FROM_EITHER},
    {"@(waits|wait_sites|Wait state|On rank|critical_segments|delays)", "*", FROM_DETAIL},
    {"critical_path", "seconds", FROM_DETAIL},
    {"@(threads|Time by thread|parallel_region*|serial_sections|thread_waits)", "*", FROM_DETAIL},
    {"@(device*|kernels)", "*", FROM_DETAIL},
    {"*", "@(?(uncertain_|hidden_)wait_seconds|waiting|delay_cost_seconds|*ideal_seconds)",
     FROM_DETAIL},
    {"@(efficiency|over_time|groups)", "@(serialization|transfer|hybrid|openmp*)", FROM_DETAIL},
    {"ranks", "io_seconds", FROM_BOTH},
    {"segments", "@(blocked_seconds|preempted_seconds|system_seconds|bytes_*)", FROM_BOTH},
    {"@(ranks|hosts)", "@(calls|polling_seconds|file_seconds|bytes_@(within|in|out))", FROM_TOTALS},
    {"@(run|efficiency|Efficiency*|over_time|groups|ranks|Time by rank|hosts|critical_path)", "*",
     FROM_TIMES},
    {"@(hotspot*|hot_lines|Hot line|Source|call_graph|Call graph)", "*", FROM_SAMPLES},
    {"@(call_tree|Call tree)", "*", FROM_TREE_BASIS},
};

static bool matches(const char *pattern, const char *key, const char *title)
{
    return fnmatch(pattern, key ? key : "", FNM_EXTMATCH) == 0 ||
           (title && fnmatch(pattern, title, FNM_EXTMATCH) == 0);
}

static bool is_figure(enum column_type type)
{
    return type == COLUMN_COUNT || type == COLUMN_BYTES || type == COLUMN_SECONDS ||
           type == COLUMN_FRACTION || type == COLUMN_RATE || type == COLUMN_NUMBER;
}

static enum source source_of(const struct table *table, const struct table_column *column)
{
    for (size_t i = 0; i < COUNT_OF(RULES); i++)
        if (matches(RULES[i].table, table->key, table->title) &&
            matches(RULES[i].column, column->key, column->title))
            return RULES[i].source;
    return FROM_TOTALS;
}

enum column_basis estimates_judge_column(const void *context, const struct table *table,
                                         const struct table_column *column)
{
    const struct report *report = context;
    enum source source = is_figure(column->type) ? source_of(table, column) : FROM_TIMES;
    if (source == FROM_TREE_BASIS)
        source =
            report->results.profile.top_down.basis == BASIS_REGIONS ? FROM_DETAIL : FROM_TOTALS;
    switch (source) {
    case FROM_TIMES:
        return COLUMN_EXACT;
    case FROM_SAMPLES:
        return report->model.cuts_samples ? COLUMN_ESTIMATED : COLUMN_EXACT;
    case FROM_EITHER:
        return COLUMN_MIXED;
    case FROM_BOTH:
        return COLUMN_ESTIMATED;
    case FROM_TOTALS:
        if (!report->model.cuts_totals)
            return COLUMN_EXACT;
        break;
    default:
        break;
    }
    return report->model.detail.ticks ? COLUMN_ESTIMATED : COLUMN_UNKNOWN;
}
