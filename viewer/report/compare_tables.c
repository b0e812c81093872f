/* What a comparison shows: the runs, and then the tables of compare_changes.c. */
#include "viewer/report/compare.h"
#include "viewer/sections/section.h"

#define COUNTER_COLUMNS(ipc, instruction_part, ipc_part, frequency_part)                           \
    {"ipc", ipc, COLUMN_NUMBER}, {"instruction_scalability", instruction_part, COLUMN_FRACTION},   \
        {"ipc_scalability", ipc_part, COLUMN_FRACTION},                                            \
    {                                                                                              \
        "frequency_scalability", frequency_part, COLUMN_FRACTION                                   \
    }

static const struct table counter_table = {
    NULL, "Computation scalability",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT},
                  COUNTER_COLUMNS("IPC", "of instructions", "of IPC", "of frequency"))};

#define FACTOR_VALUES(run)                                                                         \
    value_real((run)->ipc), value_real((run)->of_instructions), value_real((run)->of_ipc),         \
        value_real((run)->of_frequency)

#define HYBRID_COLUMNS(threads, hybrid, openmp, serialization, balance, scheduling)                \
    {"threads", threads, COLUMN_COUNT}, {"hybrid", hybrid, COLUMN_FRACTION},                       \
        {"openmp", openmp, COLUMN_FRACTION},                                                       \
        {"openmp_serialization", serialization, COLUMN_FRACTION},                                  \
        {"openmp_load_balance", balance, COLUMN_FRACTION},                                         \
    {                                                                                              \
        "openmp_scheduling", scheduling, COLUMN_FRACTION                                           \
    }

static const struct table hybrid_table = {
    NULL, "Efficiency with OpenMP",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT},
                  HYBRID_COLUMNS("threads", "hybrid", "OpenMP", "serialization", "load balance",
                                 "scheduling"))};

#define SCALED_FIGURE(run, figure)                                                                 \
    value_estimated((run)->has_estimates, value_real((run)->figures[figure]))

#define HYBRID_VALUES(run)                                                                         \
    value_if((run)->threads, value_integer((run)->threads)), SCALED_FIGURE(run, FIGURE_HYBRID),    \
        SCALED_FIGURE(run, FIGURE_OPENMP), SCALED_FIGURE(run, FIGURE_OPENMP_SERIALIZATION),        \
        SCALED_FIGURE(run, FIGURE_OPENMP_LOAD_BALANCE),                                            \
        SCALED_FIGURE(run, FIGURE_OPENMP_SCHEDULING)

static const struct table run_table = {
    "runs", "Run",
    TABLE_COLUMNS(
        {"trace", "", COLUMN_TEXT}, {"ranks", "ranks", COLUMN_COUNT},
        {"seconds", "time", COLUMN_SECONDS}, {"change_seconds", "change", COLUMN_CHANGE},
        {"speedup", "speed-up", COLUMN_NUMBER},
        {"compute_seconds", "compute per rank", COLUMN_SECONDS}, {"complete", NULL, COLUMN_FLAG},
        {"scaling", NULL, COLUMN_TEXT}, {"global", NULL, COLUMN_FRACTION},
        {"computation_scalability", NULL, COLUMN_FRACTION}, {"parallel", NULL, COLUMN_FRACTION},
        {"load_balance", NULL, COLUMN_FRACTION}, {"communication", NULL, COLUMN_FRACTION},
        {"serialization", NULL, COLUMN_FRACTION}, {"transfer", NULL, COLUMN_FRACTION},
        COUNTER_COLUMNS(NULL, NULL, NULL, NULL), {"recorded_seconds", NULL, COLUMN_SECONDS},
        {"least_ideal_seconds", NULL, COLUMN_SECONDS}, {"most_ideal_seconds", NULL, COLUMN_SECONDS},
        HYBRID_COLUMNS(NULL, NULL, NULL, NULL, NULL, NULL),
        {"blocked_seconds", NULL, COLUMN_SECONDS}, {"preempted_seconds", NULL, COLUMN_SECONDS},
        {"lost_cpu_seconds", NULL, COLUMN_SECONDS}, {"file_seconds", "in files", COLUMN_SECONDS},
        {"detail_share", NULL, COLUMN_FRACTION})};

#define EFFICIENCY_COLUMNS                                                                         \
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {NULL, "global", COLUMN_FRACTION},                      \
                  {NULL, "computation", COLUMN_FRACTION}, {NULL, "parallel", COLUMN_FRACTION},     \
                  {NULL, "load balance", COLUMN_FRACTION},                                         \
                  {NULL, "communication", COLUMN_FRACTION},                                        \
                  {NULL, "serialization", COLUMN_FRACTION}, {NULL, "transfer", COLUMN_FRACTION})

static const struct table same_table = {NULL, "Efficiency", EFFICIENCY_COLUMNS};
static const struct table strong_table = {NULL, "Strong scaling", EFFICIENCY_COLUMNS};
static const struct table weak_table = {NULL, "Weak scaling", EFFICIENCY_COLUMNS};

#define FIGURE_VALUES(run)                                                                         \
    value_real((run)->figures[FIGURE_GLOBAL]),                                                     \
        value_real((run)->figures[FIGURE_COMPUTATION_SCALABILITY]),                                \
        value_real((run)->figures[FIGURE_PARALLEL]),                                               \
        value_real((run)->figures[FIGURE_LOAD_BALANCE]),                                           \
        value_real((run)->figures[FIGURE_COMMUNICATION]),                                          \
        SCALED_FIGURE(run, FIGURE_SERIALIZATION), SCALED_FIGURE(run, FIGURE_TRANSFER)

static void print_runs(const struct run_comparison *comparison, struct printer *printer)
{
    const struct compared_run *first = comparison->runs.items,
                              *end = first + comparison->runs.count;
    printer_begin(printer, &run_table);
    for (const struct compared_run *run = first; run < end; run++)
        printer_row(
            printer, value_text(run->trace), value_integer(run->ranks), value_real(run->seconds),
            value_real(run->seconds - first->seconds), value_real(first->seconds / run->seconds),
            value_if(run->has_all_work, value_real(run->compute / run->ranks)),
            value_integer(run->complete), value_text(comparison->weak ? "weak" : "strong"),
            FIGURE_VALUES(run), FACTOR_VALUES(run), value_real(run->recorded_seconds),
            value_estimated(run->has_estimates, value_real(run->least_ideal)),
            value_estimated(run->has_estimates, value_real(run->most_ideal)), HYBRID_VALUES(run),
            value_if(run->has_all_work, value_real(run->blocked / run->ranks)),
            value_if(run->has_all_work, value_real(run->preempted / run->ranks)),
            value_estimated(run->has_estimates, value_real(run->lost_cpu.seconds)),
            value_if(run->has_all_work, value_real(run->in_files / run->ranks)),
            value_real(run->detail_share));
    printer_end(printer);
    for (const struct compared_run *run = first; run < end; run++)
        if (*run->lost_cpu.cost.text)
            printer_prose(printer, PROSE_PLAIN, "Warning:",
                          "In %s lost CPU time costs %s: its ranks wait for a core, which distorts "
                          "its times and efficiencies here.",
                          run->trace, run->lost_cpu.cost.text);
    for (const struct compared_run *run = first; run < end; run++)
        if (*run->doubt.text)
            printer_prose(printer, PROSE_PLAIN, "Warning:", "%s is incomplete. %s", run->trace,
                          run->doubt.text);
        else if (!run->complete)
            printer_prose(printer, PROSE_PLAIN, "Warning:", "%s is incomplete.", run->trace);

    bool scales = end[-1].ranks != first->ranks;
    printer_begin(printer, !scales ? &same_table : comparison->weak ? &weak_table : &strong_table);
    for (const struct compared_run *run = first; run < end; run++)
        printer_row(printer,
                    value_text(scales ? words_counted(run->ranks, "rank").text : run->trace),
                    FIGURE_VALUES(run));
    printer_end(printer);
    for (const struct compared_run *run = first; run < end; run++)
        if (run->ideal_is_uncertain)
            printer_prose(printer, PROSE_PLAIN, "Warning:",
                          "In %s the nodes' clocks blur serialization and transfer: on an ideal "
                          "network it takes %s to %s.",
                          run->trace, words_seconds(run->least_ideal).text,
                          words_seconds(run->most_ideal).text);
    for (const struct compared_run *run = first; run < end; run++)
        if (run->has_estimates)
            printer_prose(printer, PROSE_ASIDE, "",
                          "%s has only totals for %s of its time. Figures with ~ are estimates%s.",
                          run->trace, words_percent(1 - run->detail_share).text,
                          run->cuts_totals ? ", and in this window so are its calls" : "");
    if (scales && !comparison->weak)
        printer_prose(printer, PROSE_ASIDE, "",
                      "If the problem grew with the ranks, give --scaling weak.");
}

static void print_hybrid(const struct run_comparison *comparison, struct printer *printer)
{
    const struct compared_run *first = comparison->runs.items,
                              *end = first + comparison->runs.count;
    bool has_teams = false;
    for (const struct compared_run *run = first; run < end; run++)
        has_teams |= run->threads > run->ranks;
    if (!has_teams)
        return;
    printer_begin(printer, &hybrid_table);
    for (const struct compared_run *run = first; run < end; run++)
        printer_row(printer, value_text(run->trace), HYBRID_VALUES(run));
    printer_end(printer);
}

static void print_factors(const struct run_comparison *comparison, struct printer *printer)
{
    const struct compared_run *first = comparison->runs.items,
                              *end = first + comparison->runs.count;
    if (isnan(first->cycles) && isnan(first->instructions))
        return;
    printer_begin(printer, &counter_table);
    for (const struct compared_run *run = first; run < end; run++)
        printer_row(printer, value_text(run->trace), FACTOR_VALUES(run));
    printer_end(printer);
}

static enum column_basis judge_column(const void *context, const struct table *table,
                                      const struct table_column *column)
{
    (void)context, (void)column;
    return table == &run_table ? COLUMN_MIXED : COLUMN_EXACT;
}

trace_status compare_print(const struct run_comparison *comparison, unsigned tables,
                           struct printer printer)
{
    ARRAY_EACH (run, comparison->runs)
        printer.judge = run->has_estimates ? judge_column : printer.judge;
    printer_open(&printer);
    if (tables & 1U << COMPARE_RUNS) {
        print_runs(comparison, &printer);
        print_hybrid(comparison, &printer);
        print_factors(comparison, &printer);
    }
    for (enum compare_table table = COMPARE_RUNS + 1; table < COMPARE_TABLES; table++)
        if (tables & 1U << table && !(printer.brief && table == COMPARE_SITES))
            compare_print_changes(comparison, table, &printer);
    bool has_totals = false;
    for (size_t i = 0; i < comparison->runs.count; i++)
        has_totals |= comparison->runs.items[i].has_all_work;
    if (tables != 1U << COMPARE_RUNS && has_totals)
        printer_prose(&printer, PROSE_ASIDE, "",
                      "Times are the mean of the ranks, and \"before\" is %s.",
                      comparison->runs.items[0].trace);
    return printer_close(&printer);
}
