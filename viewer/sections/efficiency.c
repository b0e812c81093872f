/* The POP efficiencies, of the whole run and over time. */
#include "viewer/sections/section.h"

#define EFFICIENCY_VALUES(efficiency)                                                              \
    value_real((efficiency).parallel), value_real((efficiency).load_balance),                      \
        value_real((efficiency).communication), value_real((efficiency).serialization),            \
        value_real((efficiency).transfer)

static const struct table record = {
    "efficiency", NULL, .shape = TABLE_RECORD,
    TABLE_COLUMNS({"parallel", NULL, COLUMN_FRACTION}, {"load_balance", NULL, COLUMN_FRACTION},
                  {"communication", NULL, COLUMN_FRACTION},
                  {"serialization", NULL, COLUMN_FRACTION}, {"transfer", NULL, COLUMN_FRACTION})};

static const struct table tree = {NULL, "Efficiency", EFFICIENCY_TREE_COLUMNS};

static const struct table bins = {
    "over_time", "Efficiency from",
    TABLE_COLUMNS({"from", "", COLUMN_MOMENT}, {"to", NULL, COLUMN_MOMENT},
                  {"parallel", "parallel", COLUMN_FRACTION},
                  {"load_balance", "load balance", COLUMN_FRACTION},
                  {"communication", "communication", COLUMN_FRACTION},
                  {"serialization", "serialization", COLUMN_FRACTION},
                  {"transfer", "transfer", COLUMN_FRACTION},
                  {"compute_seconds", NULL, COLUMN_SECONDS}, {"mpi_seconds", NULL, COLUMN_SECONDS},
                  {"wait_seconds", NULL, COLUMN_SECONDS},
                  {"unrecorded_seconds", NULL, COLUMN_SECONDS}, {NULL, BAR_LEGEND, COLUMN_BAR})};

/* A character for each bin, as high as its parallel efficiency. */
static struct words sparkline(const struct results *results, bool unicode)
{
    static const char *const glyphs[][8] = {{"_", ".", ",", "-", "=", "+", "*", "#"},
                                            {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    struct words line = {""};
    for (size_t i = 0; i < results->over_time.count; i++) {
        double parallel = results->over_time.items[i].efficiency.parallel;
        line = words_format("%s%s", line.text,
                            parallel >= 0 ? glyphs[unicode][(int)fmin(7, 8 * parallel)] : " ");
    }
    return line;
}

static void print_efficiency(const struct report *report, struct printer *printer)
{
    const struct results *results = &report->results;
    const struct efficiency *efficiency = &results->efficiency;
    if (printer->brief && report->findings.stalled)
        return;
    printer_begin(printer, &record);
    printer_row(printer, EFFICIENCY_VALUES(*efficiency));
    printer_end(printer);

    struct words ideal =
        words_format("an ideal network: %s",
                     words_seconds(model_seconds(&report->model, results->ideal_ticks)).text);
    if (report_ideal_is_uncertain(report))
        ideal = words_format(
            "an ideal network: %s to %s",
            words_seconds(model_seconds(&report->model, results->least_ideal_ticks)).text,
            words_seconds(model_seconds(&report->model, results->most_ideal_ticks)).text);
    struct words trend = words_format("over time: %s", sparkline(results, printer->unicode).text);
    struct words title =
        words_format("Efficiency in the recorded %s",
                     words_seconds(model_seconds(&report->model, results->judged_ticks)).text);
    struct table titled = tree;
    titled.title = report->model.gaps.count ? title.text : tree.title;
    printer_begin(printer, &titled);
    section_branch(printer, "Parallel efficiency", efficiency->parallel,
                   results->over_time.count ? trend.text : "");
    section_branch(printer, "  Load balance", efficiency->load_balance,
                   "mean / longest computation");
    section_branch(printer, "  Communication", efficiency->communication,
                   "longest computation / run");
    section_branch(printer, "    Serialization", efficiency->serialization,
                   "ranks waiting in turn");
    section_branch(printer, "    Transfer", efficiency->transfer, ideal.text);
    printer_end(printer);
}

static void print_bin(const struct report *report, struct printer *printer, const void *row)
{
    const struct time_bin *bin = row;
    double all = (double)(bin->end - bin->begin) * report->results.ranks.count;
    printer_row(printer, value_moment(report, bin->begin), value_moment(report, bin->end),
                EFFICIENCY_VALUES(bin->efficiency), value_ticks(report, bin->compute),
                value_mpi_ticks(report, bin->mpi), value_mpi_ticks(report, bin->wait),
                value_ticks(report, bin->unrecorded),
                value_time_bar(bin->compute, bin->mpi, bin->wait, all));
}

static void print_over_time(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &bins, &report->results.over_time, NULL, print_bin);
}

const struct section section_efficiency = {"efficiency", "load balance, serialization and transfer",
                                           ANALYSE_IDEAL | ANALYSE_OVER_TIME, .brief = true,
                                           .print = print_efficiency};
const struct section section_over_time = {"over_time", "the efficiencies in 20 parts of the run",
                                          ANALYSE_WAITS | ANALYSE_OVER_TIME,
                                          .print = print_over_time};
