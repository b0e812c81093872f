/* Marked regions and instrumented functions, and the steps of marked loops one by one. */
#include "trace/analysis/balance.h"
#include "viewer/sections/values.h"

static const struct table table = {
    "regions", "Region", .brief_rows = 5,
    TABLE_COLUMNS(
        {"name", "", COLUMN_TEXT}, {"calls", "calls", COLUMN_COUNT},
        {"seconds", "time", COLUMN_SECONDS}, {"self_seconds", "self", COLUMN_SECONDS},
        {"mpi_seconds", "MPI", COLUMN_SECONDS}, {"wait_seconds", "waiting", COLUMN_SECONDS},
        {"parallel", "parallel", COLUMN_FRACTION}, {"load_balance", "balance", COLUMN_FRACTION},
        {"communication", "comm.", COLUMN_FRACTION}, {"most_seconds", "most", COLUMN_SECONDS},
        {"most_rank", "on rank", COLUMN_ID}, {"ranks", NULL, COLUMN_COUNT},
        {"throttled", NULL, COLUMN_FLAG}, {"untimed_calls", "untimed", COLUMN_COUNT},
        {"kind", NULL, COLUMN_TEXT}, {"parent", "inside", COLUMN_TEXT}, {"file", NULL, COLUMN_TEXT},
        {"line", NULL, COLUMN_ID}, {"openmp_wait_seconds", "OpenMP waits", COLUMN_SECONDS})};

static const char *kind_name(enum region_kind kind)
{
    switch (kind) {
    case REGION_MARKED:
        return "region";
    case REGION_STEP:
        return "step";
    case REGION_FUNCTION:
    case REGION_SAMPLED:
        return "function";
    default:
        return "other";
    }
}

static struct efficiency efficiency_of(const struct report *report, struct rank_spread compute,
                                       uint64_t longest_stay)
{
    return balance_efficiency(compute.sum, compute.most,
                              balance_ranks(&report->model, &report->results),
                              report->results.coverage.uneven ? 0 : longest_stay);
}

static struct value value_inactive(const struct report *report, const struct printer *printer,
                                   uint64_t ticks)
{
    return value_if(report->results.threads.has_openmp && !printer->brief,
                    value_ticks(report, ticks));
}

static uint64_t weigh(const void *row)
{
    return ((const struct region_row *)row)->ticks;
}

/* The trace does not say when a throttled call was made, so a window cannot count it. */
static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct region_row *row = item;
    const struct region *region = region_at(report, row->region);
    bool in_full = !printer->brief, placed = !report->model.windowed || !row->unrecorded;
    struct efficiency efficiency =
        efficiency_of(report, row->compute, row->unrecorded ? 0 : row->longest_stay);
    printer_row(
        printer, value_text(region->name), value_integer(row->calls + placed * row->unrecorded),
        value_ticks(report, row->ticks), value_ticks(report, row->self),
        value_mpi_ticks(report, row->mpi), value_if(in_full, value_mpi_ticks(report, row->wait)),
        value_real(efficiency.parallel), value_real(efficiency.load_balance),
        value_real(efficiency.communication),
        value_if(in_full, value_ticks(report, row->compute.most)),
        value_if(in_full, value_most_rank(row->compute)), value_integer(row->compute.ranks),
        value_integer(row->unrecorded > 0),
        value_if(placed && (row->unrecorded || !printer->format->for_people),
                 value_integer(row->unrecorded)),
        value_text(kind_name(region->kind)), value_if(in_full, value_region(report, row->parent)),
        value_name(region->file), value_line(region->line),
        value_inactive(report, printer, row->inactive));
}

static void print(const struct report *report, struct printer *printer)
{
    const struct profile *profile = &report->results.profile;
    size_t throttled = 0;
    bool has_ranges = false;
    for (size_t i = 0; i < profile->regions.count; i++) {
        const struct region_row *row = &profile->regions.items[i];
        throttled += row->unrecorded > 0;
        has_ranges |= row->unrecorded && region_at(report, row->region)->kind == REGION_MARKED;
    }
    section_table(report, printer, &table, &profile->regions, weigh, print_row);
    if (throttled)
        printer_prose(printer, PROSE_ASIDE, "",
                      "Throttling left the later calls of %s untimed%s. Their time is their "
                      "callers'.",
                      words_counted(throttled, has_ranges ? "region" : "function").text,
                      report->model.windowed ? " and, in a window, uncounted" : "");
    hint_if(profile->regions.count == 0, printer,
            "Mark regions with mpitrace.h, or compile with -finstrument-functions.");
}

const struct section section_regions = {"regions", "marked regions and instrumented functions",
                                        ANALYSE_REGIONS | ANALYSE_WAITS | ANALYSE_THREADS,
                                        .brief = true, .print = print};

static const struct table step_table = {
    "steps", "Step",
    TABLE_COLUMNS(
        {"name", "", COLUMN_TEXT}, {"step", "number", COLUMN_ID}, {"from", "from", COLUMN_MOMENT},
        {"to", NULL, COLUMN_MOMENT}, {"longest_seconds", "lasts", COLUMN_SECONDS},
        {"ranks", NULL, COLUMN_COUNT}, {"compute_seconds", "compute", COLUMN_SECONDS},
        {"mpi_seconds", "MPI", COLUMN_SECONDS}, {"wait_seconds", "waiting", COLUMN_SECONDS},
        {"parallel", "parallel", COLUMN_FRACTION}, {"load_balance", "balance", COLUMN_FRACTION},
        {"communication", "comm.", COLUMN_FRACTION}, {"most_rank", "most on", COLUMN_ID},
        {"openmp_wait_seconds", "OpenMP waits", COLUMN_SECONDS})};

static void print_step(const struct report *report, struct printer *printer, const void *item)
{
    const struct step_row *row = item;
    struct efficiency efficiency = efficiency_of(report, row->compute, row->longest_stay);
    printer_row(printer, value_region(report, row->region), value_integer(row->number),
                value_moment(report, row->begin), value_moment(report, row->end),
                value_ticks(report, row->longest_stay), value_integer(row->compute.ranks),
                value_ticks(report, row->compute.sum), value_mpi_ticks(report, row->mpi),
                value_mpi_ticks(report, row->wait), value_real(efficiency.parallel),
                value_real(efficiency.load_balance), value_real(efficiency.communication),
                value_most_rank(row->compute), value_inactive(report, printer, row->inactive));
}

static void print_steps(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &step_table, &report->results.profile.steps, NULL, print_step);
    hint_if(report->results.profile.steps.count == 0, printer, "Mark steps with mpitrace.h.");
}

const struct section section_steps = {"steps", "each step of a marked loop",
                                      ANALYSE_STEPS | ANALYSE_WAITS | ANALYSE_THREADS,
                                      .on_request = true, .print = print_steps};
