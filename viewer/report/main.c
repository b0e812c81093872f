/* mpitrace-report: says why an MPI job is slow, or why it hangs. */
#include <langinfo.h>
#include <locale.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "viewer/cli/input.h"
#include "viewer/cli/output.h"
#include "viewer/cli/trace_choice.h"
#include "viewer/report/options.h"
#include "viewer/sections/profile/line_remarks.h"

enum { EXIT_UNDER_LIMIT = 3, WIDEST_TEXT = 100, NARROWEST_TEXT = 60 };

/* The process itself stays in the C locale, so that no number depends on the user's. */
static bool user_reads_utf8(void)
{
    bool utf8 = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    setlocale(LC_CTYPE, "C");
    return utf8;
}

static struct printer standard_printer(const struct options *options)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size;
    /* Open MPI gives its processes a terminal even where its own output is a file. */
    bool on_terminal = !options->parallel && isatty(STDOUT_FILENO);
    bool sized = on_terminal && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col;
    return (struct printer){.format = options->format,
                            .stream = stdout,
                            .brief = options->brief,
                            .colour = on_terminal && !(no_colour && *no_colour) &&
                                      !(terminal && strcmp(terminal, "dumb") == 0),
                            .unicode = user_reads_utf8(),
                            .width = sized ? fmin(fmax(size.ws_col, NARROWEST_TEXT), WIDEST_TEXT)
                                           : WIDEST_TEXT};
}

static unsigned analyses_wanted(const struct options *options)
{
    if (!options->compare && !options->sections[0])
        return ANALYSE_DEFAULT | (options->brief ? 0 : ANALYSE_TOP_DOWN);
    unsigned wanted =
        ANALYSE_SUMMARY | (options->thresholds.any ? ANALYSE_IDEAL | ANALYSE_THREADS : 0);
    wanted |= options->compare ? compare_needs(options->compare_tables) : 0;
    for (const struct section *const *section = options->sections; *section; section++)
        wanted |= (*section)->needs;
    return wanted;
}

/* Call report_close() whatever the status. */
static trace_status open_trace(const struct options *options, const struct team *team,
                               const char *trace, struct report *report)
{
    *report = (struct report){0};
    struct cli_input input;
    TRACE_TRY(cli_input_open(trace, &options->common, team, &input));
    struct analysis_request request = {input.request, .wanted = analyses_wanted(options)};
    trace_status status = report_open(&request, report);
    cli_input_close(&input);
    return status;
}

/* On standard error, except for the default text, which has the warnings in its last section. */
static void note_warnings(const struct options *options, const char *trace,
                          const struct quality *quality)
{
    for (size_t i = 0; i < quality->warnings.count && (options->compare || !options->brief); i++)
        cli_note("warning: %s%s%s", options->compare ? trace : "", options->compare ? ": " : "",
                 quality->warnings.items[i]);
}

static trace_status report_one(struct options *options, const struct team *team)
{
    struct report report;
    trace_status status = open_trace(options, team, options->trace, &report);
    if (status == TRACE_OK)
        status = team_agree(team, line_remarks_find(&report, &options->remarks));
    if (status == TRACE_OK) {
        note_warnings(options, options->trace, &report.results.quality);
        status = report_print(&report, options->sections[0] ? options->sections : NULL,
                              standard_printer(options));
    }
    if (status == TRACE_OK && team->member == 0) {
        double figures[FIGURE_COUNT] = {0};
        efficiency_figures(&report.results, figures);
        fflush(stdout);
        status = thresholds_check(&options->thresholds, options->trace, figures,
                                  coverage_words(&report.model, &report.results).text);
    }
    line_remarks_free(&report);
    report_close(&report);
    return team_agree(team, status);
}

static trace_status show_comparison(struct options *options,
                                    const struct run_comparison *comparison)
{
    TRACE_TRY(compare_print(comparison, options->compare_tables, standard_printer(options)));
    fflush(stdout);
    for (size_t i = 0; i < comparison->runs.count; i++) {
        const struct compared_run *run = &comparison->runs.items[i];
        TRACE_TRY(
            thresholds_check(&options->thresholds, run->trace, run->figures, run->doubt.text));
    }
    return TRACE_OK;
}

static trace_status compare_all(struct options *options, const struct team *team)
{
    struct run_comparison comparison = {.weak = options->weak};
    trace_status status = TRACE_OK;
    for (int i = 0; i < options->trace_count && status == TRACE_OK; i++) {
        struct report report;
        status = open_trace(options, team, options->traces[i], &report);
        if (status == TRACE_OK && team->member == 0) {
            note_warnings(options, options->traces[i], &report.results.quality);
            status = compare_add(&comparison, options->traces[i], &report);
        }
        report_close(&report);
        status = team_agree(team, status);
    }
    if (status == TRACE_OK && team->member == 0)
        status = show_comparison(options, &comparison);
    compare_free(&comparison);
    return team_agree(team, status);
}

int main(int argc, char **argv)
{
    struct options options;
    options_parse(argc, argv, &options);
    const struct team *team;
    trace_status status = cli_join_team(options.parallel, &team);
    trace_choice_tell();
    if (status == TRACE_OK)
        status = team_agree(team, output_replace_stdout());
    if (status == TRACE_OK && options.jobs)
        status = jobs_report(options.traces, options.trace_count, &options.common, options.ranking,
                             standard_printer(&options));
    else if (status == TRACE_OK)
        status = options.compare ? compare_all(&options, team) : report_one(&options, team);
    texts_free(&options.remarks);
    int result = cli_finish(status);
    return result == CLI_DONE && options.thresholds.missed ? EXIT_UNDER_LIMIT : result;
}
