/* Computation against MPI on each rank. The default text shows many ranks as a few groups. */
#include <inttypes.h>

#include "viewer/report/sections/section.h"

enum { BRIEF_ROWS = 8 };

static const struct table table = {
    "ranks", "Rank",
    TABLE_COLUMNS(
        {"rank", "", COLUMN_ID}, {"host", "node", COLUMN_TEXT},
        {"compute_seconds", "compute", COLUMN_SECONDS}, {"mpi_seconds", "MPI", COLUMN_SECONDS},
        {"wait_seconds", "waiting", COLUMN_SECONDS}, {"io_seconds", NULL, COLUMN_SECONDS},
        {"polling_seconds", NULL, COLUMN_SECONDS}, {"delay_cost_seconds", "causes", COLUMN_SECONDS},
        {"calls", "calls", COLUMN_COUNT}, {NULL, BAR_LEGEND, COLUMN_BAR})};

#define BRIEF_COLUMNS                                                                              \
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {NULL, "compute", COLUMN_SECONDS},                      \
                  {NULL, "MPI", COLUMN_SECONDS}, {NULL, "waiting", COLUMN_SECONDS},                \
                  {NULL, BAR_LEGEND, COLUMN_BAR})

static const struct table each_table = {NULL, "Time by rank", BRIEF_COLUMNS};
static const struct table mean_table = {NULL, "Mean time by rank", BRIEF_COLUMNS};

static struct value bar_of(const struct report *report, const struct rank_row *row)
{
    double run = report->results.recorded_ticks;
    return value_bar(row->compute / run, fdim(row->mpi, row->wait) / run, row->wait / run);
}

static void print_rank(const struct report *report, struct printer *printer, const void *item)
{
    const struct rank_row *row = item;
    uint32_t rank = row - report->results.ranks.items;
    printer_row(
        printer, value_integer(rank), value_host(report, report->model.defs.ranks.items[rank].host),
        value_ticks(report, row->compute), value_of_mpi(report, value_ticks(report, row->mpi)),
        value_of_mpi(report, value_ticks(report, row->wait)),
        value_of_mpi(report, value_ticks(report, row->io)),
        value_of_mpi(report, value_ticks(report, row->polling)),
        value_of_mpi(report, value_ticks(report, row->delay_direct + row->delay_indirect)),
        value_integer(row->calls), bar_of(report, row));
}

static void print_group(const struct report *report, struct printer *printer, uint32_t first,
                        uint32_t end)
{
    struct rank_row sum = {0};
    for (uint32_t rank = first; rank < end; rank++) {
        sum.compute += report->results.ranks.items[rank].compute;
        sum.mpi += report->results.ranks.items[rank].mpi;
        sum.wait += report->results.ranks.items[rank].wait;
    }
    uint32_t count = end - first;
    struct rank_row mean = {
        .compute = sum.compute / count, .mpi = sum.mpi / count, .wait = sum.wait / count};
    struct words name =
        words_format(count == 1 ? "%" PRIu32 : "%" PRIu32 "-%" PRIu32, first, end - 1);
    printer_row(printer, value_text(name.text), value_ticks(report, mean.compute),
                value_of_mpi(report, value_ticks(report, mean.mpi)),
                value_of_mpi(report, value_ticks(report, mean.wait)), bar_of(report, &mean));
}

/* A mean hides the one rank that stands out. */
static void print_extremes(const struct report *report, struct printer *printer)
{
    const struct rank_row *rows = report->results.ranks.items, *least = rows, *most = rows;
    for (const struct rank_row *row = rows; row < rows + report->results.ranks.count; row++) {
        least = row->compute < least->compute ? row : least;
        most = row->compute > most->compute ? row : most;
    }
    printer_prose(printer, PROSE_ASIDE, "", "Rank %td computes most (%s), and rank %td least (%s).",
                  most - rows, words_seconds(model_seconds(&report->model, most->compute)).text,
                  least - rows, words_seconds(model_seconds(&report->model, least->compute)).text);
}

static void print(const struct report *report, struct printer *printer)
{
    if (!printer->brief) {
        section_table(report, printer, &table, &report->results.ranks, NULL, print_rank);
        return;
    }
    uint32_t ranks = report->results.ranks.count, step = (ranks + BRIEF_ROWS - 1) / BRIEF_ROWS;
    printer_begin(printer, step > 1 ? &mean_table : &each_table);
    for (uint32_t first = 0; first < ranks; first += step)
        print_group(report, printer, first, first + step < ranks ? first + step : ranks);
    printer_end(printer);
    if (step > 1)
        print_extremes(report, printer);
}

const struct section section_ranks = {"ranks", "computation, MPI and waiting on each rank",
                                      ANALYSE_WAITS | ANALYSE_DELAYS, .brief = true,
                                      .print = print};
