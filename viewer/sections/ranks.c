/* Computation against MPI on each rank. The default text shows many ranks as a few groups. */
#include <inttypes.h>

#include "viewer/sections/values.h"

enum { BRIEF_ROWS = 8 };

static const struct table table = {
    "ranks", "Rank",
    TABLE_COLUMNS(
        {"rank", "", COLUMN_ID}, {"host", "node", COLUMN_TEXT},
        {"compute_seconds", "compute", COLUMN_SECONDS}, {"mpi_seconds", "MPI", COLUMN_SECONDS},
        {"wait_seconds", "waiting", COLUMN_SECONDS}, {"io_seconds", NULL, COLUMN_SECONDS},
        {"polling_seconds", NULL, COLUMN_SECONDS}, {"delay_cost_seconds", "causes", COLUMN_SECONDS},
        {"calls", "calls", COLUMN_COUNT}, {"unrecorded_seconds", "not recorded", COLUMN_SECONDS},
        {"uncertain_wait_seconds", NULL, COLUMN_SECONDS},
        {"hidden_wait_seconds", NULL, COLUMN_SECONDS}, OFF_CPU_COLUMNS,
        {"file_seconds", "in files", COLUMN_SECONDS}, {NULL, BAR_LEGEND, COLUMN_BAR})};

static const struct table brief_table = {
    NULL, "Time by rank",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {NULL, "compute", COLUMN_SECONDS},
                  {NULL, "of it blocked", COLUMN_SECONDS}, {NULL, "preempted", COLUMN_SECONDS},
                  {NULL, "MPI", COLUMN_SECONDS}, {NULL, "waiting", COLUMN_SECONDS},
                  {NULL, "not recorded", COLUMN_SECONDS}, {NULL, BAR_LEGEND, COLUMN_BAR})};

static struct value bar_of(const struct report *report, const struct rank_row *row)
{
    return value_time_bar(row->compute, row->mpi, row->wait, report->results.recorded_ticks);
}

static struct value value_part(const struct report *report, const struct rank_row *row,
                               uint64_t ticks)
{
    return value_if(!row->missing, value_mpi_ticks(report, ticks));
}

static void print_rank(const struct report *report, struct printer *printer, const void *item)
{
    const struct rank_row *row = item;
    uint32_t rank = row - report->results.ranks.items;
    struct uncertainty_row doubt = results_rank_uncertainty(&report->results, rank);
    const struct off_cpu_rank *off_cpu = &report->results.off_cpu.ranks.items[rank];
    const struct file_io_results *files = &report->results.file_io;
    printer_row(
        printer, value_integer(rank), value_host(report, report->model.defs.ranks.items[rank].host),
        value_if(!row->missing, value_ticks(report, row->compute)),
        value_part(report, row, row->mpi), value_part(report, row, row->wait),
        value_part(report, row, row->io), value_part(report, row, row->polling),
        value_part(report, row, row->delay_direct + row->delay_indirect),
        value_if(!row->missing, value_integer(row->calls)),
        value_unrecorded(report, printer, row->unrecorded),
        value_if(!row->missing, value_uncertain(report, printer, doubt.uncertain)),
        value_if(!row->missing, value_uncertain(report, printer, doubt.hidden)),
        OFF_CPU_VALUES(report, printer, off_cpu->is_known, off_cpu->has_bytes, off_cpu->all),
        files->is_recorded && !row->missing ? value_ticks(report, files->ranks.items[rank].ticks)
                                            : value_unknown,
        bar_of(report, row));
}

static struct rank_row mean_of(const struct rank_row *rows, uint32_t count)
{
    uint64_t compute = 0, mpi = 0, wait = 0, unrecorded = 0, recorded = 0;
    for (const struct rank_row *row = rows; row < rows + count; row++) {
        compute += row->compute;
        mpi += row->mpi;
        wait += row->wait;
        unrecorded += row->missing ? 0 : row->unrecorded;
        recorded += !row->missing;
    }
    if (!recorded)
        return *rows;
    return (struct rank_row){.compute = compute / recorded,
                             .mpi = mpi / recorded,
                             .wait = wait / recorded,
                             .unrecorded = unrecorded / recorded};
}

static struct off_cpu_rank mean_off_cpu(const struct results *results, uint32_t first, uint32_t end)
{
    struct off_cpu_rank mean = {.is_known = true};
    uint32_t recorded = 0;
    for (uint32_t rank = first; rank < end; rank++) {
        if (results->ranks.items[rank].missing)
            continue;
        mean.is_known &= results->off_cpu.ranks.items[rank].is_known;
        off_cpu_time_add(&mean.all, &results->off_cpu.ranks.items[rank].all);
        recorded++;
    }
    mean.is_known &= recorded > 0;
    mean.all.blocked /= later(recorded, 1);
    mean.all.preempted /= later(recorded, 1);
    return mean;
}

static void print_brief(const struct report *report, struct printer *printer, struct words name,
                        uint32_t first, uint32_t end)
{
    const struct rank_row mean = mean_of(&report->results.ranks.items[first], end - first),
                          *row = &mean;
    struct off_cpu_rank off_cpu = mean_off_cpu(&report->results, first, end);
    printer_row(printer, value_text(name.text),
                value_if(!row->missing, value_ticks(report, row->compute)),
                value_off_cpu(report, printer, off_cpu.is_known, off_cpu.all.blocked),
                value_off_cpu(report, printer, off_cpu.is_known, off_cpu.all.preempted),
                value_part(report, row, row->mpi), value_part(report, row, row->wait),
                value_unrecorded(report, printer, row->unrecorded), bar_of(report, row));
}

static void print_group(const struct report *report, struct printer *printer, uint32_t first,
                        uint32_t end)
{
    print_brief(report, printer,
                end - first == 1 ? words_format("%" PRIu32, first)
                                 : words_format("%" PRIu32 "-%" PRIu32 ", mean", first, end - 1),
                first, end);
}

/* A mean hides the one rank that stands out. */
static void print_extremes(const struct report *report, struct printer *printer)
{
    const struct rank_row *rows = report->results.ranks.items, *least = rows, *most = rows;
    for (const struct rank_row *row = rows; row < rows + report->results.ranks.count; row++) {
        least = least->missing || (!row->missing && row->compute < least->compute) ? row : least;
        most = row->compute > most->compute ? row : most;
    }
    print_brief(report, printer, words_format("%td, the most", most - rows), most - rows,
                most - rows + 1);
    print_brief(report, printer, words_format("%td, the least", least - rows), least - rows,
                least - rows + 1);
}

static void print(const struct report *report, struct printer *printer)
{
    if (!printer->brief) {
        section_table(report, printer, &table, &report->results.ranks, NULL, print_rank);
        return;
    }
    uint32_t ranks = report->results.ranks.count, step = (ranks + BRIEF_ROWS - 1) / BRIEF_ROWS;
    printer_begin(printer, &brief_table);
    for (uint32_t first = 0; first < ranks; first += step)
        print_group(report, printer, first, earlier(first + step, ranks));
    if (step > 1)
        print_extremes(report, printer);
    printer_end(printer);
}

const struct section section_ranks = {"ranks", "computation, MPI and waiting on each rank",
                                      ANALYSE_WAITS | ANALYSE_DELAYS, .brief = true,
                                      .print = print};
