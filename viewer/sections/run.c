/* The run at a glance, and how far its figures can be trusted. */
#include <string.h>

#include "viewer/sections/section.h"

enum { LONGEST_COMMAND = 48 };

static const struct table table = {
    "run", "Run", .shape = TABLE_RECORD,
    TABLE_COLUMNS(
        {"ranks", "ranks", COLUMN_COUNT},
        {"seconds", "from MPI_Init to MPI_Finalize", COLUMN_SECONDS},
        {"complete", "complete", COLUMN_FLAG}, {"running", "still running", COLUMN_FLAG},
        {"hosts", "nodes", COLUMN_COUNT}, {"events", "events", COLUMN_COUNT},
        {"from", "window from", COLUMN_MOMENT}, {"to", "window to", COLUMN_MOMENT},
        {"ideal_seconds", "on an ideal network", COLUMN_SECONDS},
        {"clock_uncertainty_seconds", "clock uncertainty", COLUMN_SECONDS},
        {NULL, "on average", COLUMN_SECONDS},
        {"shifted_events", "events shifted for causality", COLUMN_COUNT},
        {"largest_shift_seconds", "largest shift", COLUMN_SECONDS},
        {"tracer_share", "the tracer's share", COLUMN_FRACTION},
        {"recorded_seconds", "recorded on all ranks", COLUMN_SECONDS},
        {"clock_mean_uncertainty_seconds", NULL, COLUMN_SECONDS},
        {"uncertain_wait_seconds", "waiting that the clocks could explain", COLUMN_SECONDS},
        {"hidden_wait_seconds", "waiting that they could hide", COLUMN_SECONDS},
        {"least_ideal_seconds", "on an ideal network at least", COLUMN_SECONDS},
        {"most_ideal_seconds", "and at most", COLUMN_SECONDS},
        {"detail_share", "with the events of all ranks", COLUMN_FRACTION})};

static struct value value_nanoseconds(uint64_t nanoseconds)
{
    return value_if(nanoseconds != UNKNOWN, value_real(nanoseconds / 1e9));
}

/* Without the arguments that would overfill the line. */
static struct words command_words(const char *command)
{
    if (strlen(command) <= LONGEST_COMMAND)
        return words_format("%s", command);
    size_t length = strcspn(command, " ");
    for (size_t i = length; i < LONGEST_COMMAND; i++)
        length = command[i] == ' ' ? i : length;
    return words_format("%.*s ...", (int)length, command);
}

static void print_headline(const struct report *report, struct printer *printer)
{
    const struct model *model = &report->model;
    const char *command = report_command(report);
    const char *job = definitions_property(&model->defs, NONE, PROPERTY_SLURM_JOB);
    struct words part = words_format(
        " (%s recorded)", words_seconds(model_seconds(model, report->results.judged_ticks)).text);
    const char *ending = report->hang.running                        ? ", still running"
                         : report->results.quality.complete          ? ""
                         : model->finished || report->hang.uncertain ? ", incomplete trace"
                                                                     : ", incomplete";
    printer_prose(printer, PROSE_HEADING, "", "%s%s%s on %s, %s%s%s%s%s",
                  report->programs ? command : command_words(command ? command : "").text,
                  command ? ": " : "", words_counted(model->defs.ranks.count, "rank").text,
                  words_counted(model->defs.hosts.count, "node").text,
                  words_seconds(model_seconds(model, report->results.run_ticks)).text,
                  model->unrecorded.count ? part.text : "", job && *job ? ", Slurm job " : "",
                  job ? job : "", ending);
    if (model->windowed)
        printer_prose(printer, PROSE_ASIDE, "", "Only the window from %.6f s to %.6f s is shown.",
                      model_moment(model, later(model->from, model->first_event)),
                      model_moment(model, earlier(model->to, model->last_event)));
    double share = report->results.coverage.detail_share;
    if (model->is_totalled)
        printer_prose(
            printer, PROSE_ASIDE, "",
            "Events were kept for %s of it, and totals for the rest. Figures with ~ are estimates.",
            share > 0 && share < 0.01 ? "under 1%" : words_percent(share).text);
}

static void print(const struct report *report, struct printer *printer)
{
    if (printer->brief) {
        print_headline(report, printer);
        return;
    }
    const struct model *model = &report->model;
    const struct results *results = &report->results;
    const struct quality *quality = &results->quality;
    bool has_ideal = isfinite(results->efficiency.transfer);
    printer_begin(printer, &table);
    printer_row(
        printer, value_integer(model->defs.ranks.count), value_ticks(report, results->run_ticks),
        value_integer(quality->complete), value_integer(report->hang.running),
        value_integer(model->defs.hosts.count), value_integer(model->events),
        value_if(model->from > 0, value_moment(report, model->from)),
        value_if(model->to < UINT64_MAX, value_moment(report, model->to)),
        value_if(has_ideal, value_ticks(report, results->ideal_ticks)),
        value_nanoseconds(quality->clock_uncertainty_ns),
        value_if(model->clock_error.most, value_nanoseconds(quality->clock_mean_uncertainty_ns)),
        value_if(quality->shifted_events != UNKNOWN, value_integer(quality->shifted_events)),
        value_nanoseconds(quality->largest_shift_ns), value_real(quality->tracer_share),
        value_ticks(report, results_recorded_on_all(results)),
        value_nanoseconds(quality->clock_mean_uncertainty_ns),
        value_uncertain(report, printer, results->uncertainty.of_ranks.uncertain),
        value_uncertain(report, printer, results->uncertainty.of_ranks.hidden),
        value_if(has_ideal, value_uncertain(report, printer, results->least_ideal_ticks)),
        value_if(has_ideal, value_uncertain(report, printer, results->most_ideal_ticks)),
        value_if(model->is_totalled || !printer->format->for_people,
                 value_real(results->coverage.detail_share)));
    printer_end(printer);
}

const struct section section_run = {"run", "size, length, clock accuracy and the tracer's share",
                                    ANALYSE_WAITS | ANALYSE_IDEAL, .brief = true, .print = print};
