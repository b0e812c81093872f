/* The POP efficiencies, of the whole run and over time. */
#include "viewer/sections/section.h"

#define EFFICIENCY_VALUES(efficiency)                                                              \
    value_real((efficiency).parallel), value_real((efficiency).load_balance),                      \
        value_real((efficiency).communication), value_real((efficiency).serialization),            \
        value_real((efficiency).transfer)

#define HYBRID_VALUES(efficiency)                                                                  \
    value_real((efficiency).hybrid), value_real((efficiency).openmp),                              \
        value_real((efficiency).serialization), value_real((efficiency).load_balance),             \
        value_real((efficiency).scheduling)

static const struct table record = {
    "efficiency", NULL, .shape = TABLE_RECORD,
    TABLE_COLUMNS({"parallel", NULL, COLUMN_FRACTION}, {"load_balance", NULL, COLUMN_FRACTION},
                  {"communication", NULL, COLUMN_FRACTION},
                  {"serialization", NULL, COLUMN_FRACTION}, {"transfer", NULL, COLUMN_FRACTION},
                  {"hybrid", NULL, COLUMN_FRACTION}, {"openmp", NULL, COLUMN_FRACTION},
                  {"openmp_serialization", NULL, COLUMN_FRACTION},
                  {"openmp_load_balance", NULL, COLUMN_FRACTION},
                  {"openmp_scheduling", NULL, COLUMN_FRACTION})};

static const struct table tree = {NULL, "Efficiency", EFFICIENCY_TREE_COLUMNS};

static const struct table bins = {
    "over_time", "Efficiency from",
    TABLE_COLUMNS(
        {"from", "", COLUMN_MOMENT}, {"to", NULL, COLUMN_MOMENT},
        {"parallel", "parallel", COLUMN_FRACTION},
        {"load_balance", "load balance", COLUMN_FRACTION},
        {"communication", "communication", COLUMN_FRACTION},
        {"serialization", "serialization", COLUMN_FRACTION},
        {"transfer", "transfer", COLUMN_FRACTION}, {"compute_seconds", NULL, COLUMN_SECONDS},
        {"mpi_seconds", NULL, COLUMN_SECONDS}, {"wait_seconds", NULL, COLUMN_SECONDS},
        {"unrecorded_seconds", NULL, COLUMN_SECONDS}, {"hybrid", "hybrid", COLUMN_FRACTION},
        {"openmp", "OpenMP", COLUMN_FRACTION}, {NULL, BAR_LEGEND, COLUMN_BAR})};

static struct hybrid_efficiency hybrid_of_bin(const struct results *results, size_t bin)
{
    const struct thread_results *found = &results->threads;
    return hybrid_efficiency_of(bin < found->over_time.count ? &found->over_time.items[bin].time
                                                             : &(struct thread_time){0});
}

/* A character for each bin, as high as its parallel or its hybrid efficiency. */
static struct words trend_words(const struct results *results, bool hybrid, bool unicode)
{
    static const char *const glyphs[][8] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                            {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    struct words line = words_format("%s", results->over_time.count ? "over time: " : "");
    for (size_t i = 0; i < results->over_time.count; i++) {
        double value = hybrid ? hybrid_of_bin(results, i).hybrid
                              : results->over_time.items[i].efficiency.parallel;
        line = words_format("%s%s", line.text,
                            value >= 0 ? glyphs[unicode][(int)fmin(7, 8 * value)] : " ");
    }
    return line;
}

static struct words ideal_words(const struct report *report)
{
    const struct results *results = &report->results;
    if (report_ideal_is_uncertain(report))
        return words_format(
            "an ideal network: %s to %s",
            words_seconds(model_seconds(&report->model, results->least_ideal_ticks)).text,
            words_seconds(model_seconds(&report->model, results->most_ideal_ticks)).text);
    return words_format("an ideal network: %s%s", report->model.is_totalled ? "~" : "",
                        words_seconds(model_seconds(&report->model, results->ideal_ticks)).text);
}

static void print_mpi_branches(const struct report *report, struct printer *printer,
                               const char *indent)
{
    const struct efficiency *efficiency = &report->results.efficiency;
    section_branch(printer, words_format("%s  Load balance", indent).text, efficiency->load_balance,
                   "mean / longest computation");
    section_branch(printer, words_format("%s  Communication", indent).text,
                   efficiency->communication, "longest computation / run");
    section_estimated_branch(report, printer, words_format("%s    Serialization", indent).text,
                             efficiency->serialization, "ranks waiting in turn");
    section_estimated_branch(report, printer, words_format("%s    Transfer", indent).text,
                             efficiency->transfer, ideal_words(report).text);
}

static void print_hybrid_tree(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    const struct hybrid_efficiency *hybrid = &results->threads.efficiency;
    section_estimated_branch(report, printer, "Hybrid efficiency", hybrid->hybrid,
                             trend_words(results, true, printer->unicode).text);
    section_branch(printer, "  Parallel (MPI)", results->efficiency.parallel,
                   "time outside MPI / run");
    print_mpi_branches(report, printer, "  ");
    section_estimated_branch(report, printer, "  OpenMP", hybrid->openmp, "its loss adds to MPI's");
    section_estimated_branch(report, printer, "    Serialization", hybrid->serialization,
                             "threads idle in serial code");
    section_estimated_branch(report, printer, "    Load balance", hybrid->load_balance,
                             "threads waiting for the slowest");
    section_estimated_branch(report, printer, "    Scheduling", hybrid->scheduling,
                             "locks, forks and barriers");
}

/* The share of the run in which the thread that is longest in MPI idles while another is there. */
static double share_in_turns(const struct report *report)
{
    const struct thread_results *found = &report->results.threads;
    const struct location *locations = report->model.defs.locations.items;
    const struct thread_row *row = found->threads.items;
    double ticks = 0, ranks = 0;
    for (size_t left = found->threads.count; left > 0; ranks++) {
        const struct thread_row *most = row;
        uint32_t rank = locations[row->location].rank;
        for (; left > 0 && locations[row->location].rank == rank; row++, left--)
            if (row->counts && (!most->counts || row->time.mpi > most->time.mpi))
                most = row;
        ticks += most->time.mpi_idle;
    }
    return ticks / ranks / (double)report->results.judged_ticks;
}

static void print_turns(const struct report *report, struct printer *printer)
{
    const double least_share = 0.05;
    double share = share_in_turns(report);
    if (share >= least_share)
        printer_prose(
            printer, PROSE_ASIDE, "",
            "Threads take turns in MPI, and each rank's MPI figures are those of one "
            "thread. They miss %s of the run, which can hide a late rank. To see it, call "
            "MPI from one thread, as in a master block.",
            words_percent(share).text);
}

static void print_efficiency(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    if (printer->brief && report->findings.stalled)
        return;
    printer_begin(printer, &record);
    printer_row(printer, EFFICIENCY_VALUES(results->efficiency),
                HYBRID_VALUES(results->threads.efficiency));
    printer_end(printer);

    struct words title =
        words_format("Efficiency in the recorded %s",
                     words_seconds(model_seconds(&report->model, results->judged_ticks)).text);
    struct table titled = tree;
    titled.title = report->model.unrecorded.count ? title.text : tree.title;
    printer_begin(printer, &titled);
    if (results->threads.has_openmp && results->threads.most_threads > 1) {
        print_hybrid_tree(report, printer);
    } else {
        section_branch(printer, "Parallel efficiency", results->efficiency.parallel,
                       trend_words(results, false, printer->unicode).text);
        print_mpi_branches(report, printer, "");
    }
    printer_end(printer);
    print_turns(report, printer);
}

static void print_bin(const struct report *report, struct printer *printer, const void *row)
{
    const struct time_bin *bin = row;
    struct hybrid_efficiency hybrid =
        hybrid_of_bin(&report->results, bin - report->results.over_time.items);
    double all = (double)(bin->end - bin->begin) * report->results.ranks.count;
    printer_row(printer, value_moment(report, bin->begin), value_moment(report, bin->end),
                EFFICIENCY_VALUES(bin->efficiency), value_ticks(report, bin->compute),
                value_mpi_ticks(report, bin->mpi), value_mpi_ticks(report, bin->wait),
                value_ticks(report, bin->unrecorded), value_real(hybrid.hybrid),
                value_real(hybrid.openmp), value_time_bar(bin->compute, bin->mpi, bin->wait, all));
}

static void print_over_time(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &bins, &report->results.over_time, NULL, print_bin);
}

const struct section section_efficiency = {"efficiency", "the efficiencies of MPI and of OpenMP",
                                           ANALYSE_IDEAL | ANALYSE_OVER_TIME | ANALYSE_THREADS,
                                           .brief = true, .print = print_efficiency};
const struct section section_over_time = {"over_time", "the efficiencies in 20 parts of the run",
                                          ANALYSE_WAITS | ANALYSE_OVER_TIME | ANALYSE_THREADS,
                                          .print = print_over_time};
