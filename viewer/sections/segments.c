/* The computation between each two MPI call sites, and how evenly the ranks share it. */
#include "viewer/sections/values.h"

static const struct table table = {
    "segments", "Computation",
    TABLE_COLUMNS(SEGMENT_COLUMNS, {"ranks", "ranks", COLUMN_COUNT},
                  {"visits", "visits", COLUMN_COUNT}, {"seconds", "time", COLUMN_SECONDS},
                  {"most_seconds", "most", COLUMN_SECONDS}, {"most_rank", "on rank", COLUMN_ID},
                  {"load_balance", "balance", COLUMN_FRACTION}, SEGMENT_VIA_COLUMNS,
                  OFF_CPU_COLUMNS)};

static uint64_t weigh(const void *row)
{
    return ((const struct segment_row *)row)->ticks.sum;
}

static int compare_segments(const void *segment, const void *row)
{
    return COMPARE(*(const uint32_t *)segment, ((const struct off_cpu_row *)row)->segment);
}

static struct off_cpu_time off_cpu_in_segment(const struct off_cpu_results *all, uint32_t segment)
{
    const struct off_cpu_row *row =
        all->segments.count ? bsearch(&segment, all->segments.items, all->segments.count,
                                      sizeof *row, compare_segments)
                            : NULL;
    return row ? row->time : (struct off_cpu_time){0};
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct segment_row *row = item;
    struct code code = section_code(report, row->segment, false);
    const struct off_cpu_results *all = &report->results.off_cpu;
    struct off_cpu_time off_cpu = off_cpu_in_segment(all, row->segment);
    printer_row(printer, SEGMENT_VALUES(code), value_integer(row->ticks.ranks),
                value_integer(row->visits), value_ticks(report, row->ticks.sum),
                value_ticks(report, row->ticks.most), value_id(row->ticks.most_rank),
                value_balance(report, row->ticks), SEGMENT_VIA_VALUES(code),
                OFF_CPU_VALUES(report, printer, all->is_known, all->has_bytes, off_cpu));
}

static void print(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &table, &report->results.segments, weigh, print_row);
}

const struct section section_segments = {"segments", "the computation between MPI call sites",
                                         .print = print};
