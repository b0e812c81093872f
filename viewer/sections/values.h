/* The values that the sections on samples, regions, counters and spreads over ranks share. */
#ifndef MPITRACE_SECTIONS_VALUES_H
#define MPITRACE_SECTIONS_VALUES_H

#include "trace/base/order.h"
#include "viewer/sections/section.h"

static inline const struct region *region_at(const struct report *report, uint32_t region)
{
    return &report->model.defs.regions.items[region];
}

static inline struct value value_region(const struct report *report, uint32_t region)
{
    return region == NONE ? value_unknown : value_text(region_at(report, region)->name);
}

static inline struct value value_call_waiting(const struct report *report,
                                              const struct call_row *row)
{
    return value_if(row->unsampled_ticks <= row->ticks / 2, value_ticks(report, row->wait));
}

static inline double sampled_seconds(const struct report *report, uint64_t samples)
{
    return (double)samples * model_seconds(&report->model, report->model.defs.sample_period);
}

static inline struct value value_sampled(const struct report *report, uint64_t samples)
{
    return value_real(sampled_seconds(report, samples));
}

/* For a listing, where zero is shown as a blank. */
static inline struct words sampled_cell(const struct report *report, uint64_t samples)
{
    return samples ? words_format("%7s", words_seconds(sampled_seconds(report, samples)).text)
                   : (struct words){""};
}

/* As a part of all the computation that was sampled. */
static inline struct value value_sample_share(const struct report *report, uint64_t samples)
{
    return value_real((double)samples / report->results.profile.compute_samples);
}

/* Ranks without a figure count as zero. */
static inline uint64_t spread_least(const struct report *report, struct rank_spread spread)
{
    return spread.ranks < report->results.recorded_ranks ? 0 : spread.least;
}

static inline struct value value_most_rank(struct rank_spread spread)
{
    return value_if(spread.most, value_integer(spread.most_rank));
}

/* Totals do not compare if the ranks recorded different times. */
static inline struct value value_if_even(const struct report *report, struct value value)
{
    return value_if(!report->results.coverage.uneven, value);
}

static inline struct value value_mean(const struct report *report, struct rank_spread spread)
{
    return value_real(model_seconds(&report->model, spread.sum) / report->results.recorded_ranks);
}

/* A struct rank_spread of ticks. Text shows the least and the mean only if `in_full`. */
#define SPREAD_COLUMNS                                                                             \
    {"least_seconds", "least", COLUMN_SECONDS}, {"mean_seconds", "mean", COLUMN_SECONDS},          \
        {"most_seconds", "most", COLUMN_SECONDS},                                                  \
    {                                                                                              \
        "most_rank", "on rank", COLUMN_ID                                                          \
    }
#define SPREAD_VALUES(report, spread, in_full)                                                     \
    value_if(in_full, value_if_even(report, value_ticks(report, spread_least(report, spread)))),   \
        value_if(in_full, value_if_even(report, value_mean(report, spread))),                      \
        value_if_even(report, value_ticks(report, (spread).most)),                                 \
        value_if_even(report, value_most_rank(spread))

/* A part of some computation. Text shows it only where some rank has enough for a word. */
static inline struct value value_off_cpu(const struct report *report, const struct printer *printer,
                                         bool is_known, uint64_t ticks)
{
    bool shown = report->results.off_cpu.is_noticeable || !printer->format->for_people;
    return value_if(is_known && shown, value_ticks(report, ticks));
}

/* A struct off_cpu_time. */
#define OFF_CPU_COLUMNS                                                                            \
    {"blocked_seconds", "blocked", COLUMN_SECONDS},                                                \
        {"preempted_seconds", "preempted", COLUMN_SECONDS},                                        \
        {"system_seconds", NULL, COLUMN_SECONDS}, {"bytes_read", NULL, COLUMN_BYTES},              \
    {                                                                                              \
        "bytes_written", NULL, COLUMN_BYTES                                                        \
    }
#define OFF_CPU_VALUES(report, printer, is_known, has_bytes, time)                                 \
    value_off_cpu(report, printer, is_known, (time).blocked),                                      \
        value_off_cpu(report, printer, is_known, (time).preempted),                                \
        value_off_cpu(report, printer, is_known, (time).system),                                   \
        value_if(has_bytes, value_integer((time).bytes_read)),                                     \
        value_if(has_bytes, value_integer((time).bytes_written))

/* Says how to get what a trace lacks, if its section was asked for. */
static inline void hint_if(bool lacking, struct printer *printer, const char *hint)
{
    if (lacking && !printer->brief)
        printer_prose(printer, PROSE_ASIDE, "", "%s", hint);
}

static inline void hint_at_sampling(const struct report *report, struct printer *printer)
{
    hint_if(report->model.defs.sample_period == 0, printer,
            "Trace with MPITRACE_SAMPLE=200 to see inside the computation.");
}

#endif
