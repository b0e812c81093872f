#include "viewer/report/jobs/job.h"

#include <pwd.h>
#include <string.h>

#include "trace/analysis/balance.h"
#include "trace/base/spill/pager.h"
#include "trace/folder/digest.h"
#include "viewer/cli/input.h"
#include "viewer/sections/report.h"

enum { HOUR_SECONDS = 3600 };

/* A trace of another tool, or one that cannot be read, is taken for its owner's. */
static struct words name_owner(uid_t owner)
{
    const struct passwd *entry = getpwuid(owner);
    return entry ? words_format("%s", entry->pw_name) : words_format("%u", owner);
}

static trace_status set_row(struct job *job, struct job_row *row, const char *texts[JOB_TEXTS])
{
    struct words owner;
    if (!texts[JOB_USER]) {
        owner = name_owner(job->owner);
        texts[JOB_USER] = owner.text;
    }
    row->size = sizeof *row;
    for (enum job_text i = 0; i < JOB_TEXTS; i++)
        row->size += (texts[i] ? strlen(texts[i]) : 0) + 1;
    if (!(job->row = malloc(row->size)))
        return trace_no_memory();
    *job->row = *row;
    char *at = job->row->texts;
    for (enum job_text i = 0; i < JOB_TEXTS; i++)
        at = stpcpy(at, texts[i] ? texts[i] : "") + 1;
    return TRACE_OK;
}

trace_status job_set_unreadable(struct job *job, const char *cause)
{
    struct job_row row = {.state = JOB_UNREADABLE};
    row.seconds = row.efficiency = row.core_hours = row.lost_core_hours = row.finding_seconds = NAN;
    return set_row(job, &row, (const char *[JOB_TEXTS]){[JOB_ERROR] = cause});
}

static enum job_state find_state(const struct report *report)
{
    const struct hang *hang = &report->hang;
    if (hang->running)
        return JOB_RUNNING;
    if (hang->unfinished)
        return hang->uncertain ? JOB_END_UNKNOWN : JOB_UNFINISHED;
    return report->model.finished ? JOB_FINISHED : JOB_END_UNKNOWN;
}

/* Nothing is known to be lost in unrecorded time. */
static void count_hours(struct job_row *row, double judged_seconds)
{
    row->core_hours = row->seconds * row->cores / HOUR_SECONDS;
    row->lost_core_hours = (1 - row->efficiency) * judged_seconds * row->cores / HOUR_SECONDS;
}

/* With OpenMP each thread counts as a core. */
static void take_figures(const struct report *report, struct job_row *figures)
{
    const struct model *model = &report->model;
    const struct results *results = &report->results;
    const struct thread_results *threads = &results->threads;
    struct job_row row = {.state = find_state(report),
                          .ranks = model->defs.ranks.count,
                          .nodes = model->defs.hosts.count,
                          .threads = report_threads(report),
                          .seconds = model_seconds(model, results->run_ticks),
                          .efficiency = threads->has_openmp ? threads->efficiency.hybrid
                                                            : results->efficiency.parallel};
    for (size_t rank = 0; rank < row.ranks; rank++)
        row.cores += threads->has_openmp && rank < threads->ranks.count
                         ? later(threads->ranks.items[rank].threads, 1)
                         : 1;
    count_hours(&row, model_seconds(model, results->judged_ticks));
    *figures = row;
}

static trace_status take_report(struct job *job, const struct report *report)
{
    const struct definitions *defs = &report->model.defs;
    const text_array *programs = &report->results.groups.programs.names;
    const text_array *diagnosis = &report->hang.explanation;
    const struct finding *first = report->findings.list.count ? report->findings.list.items : NULL;
    struct words started =
        report_start_words(definitions_property(defs, NONE, PROPERTY_START_TIME));
    const char *texts[JOB_TEXTS] = {
        [JOB_USER] = definitions_property(defs, NONE, PROPERTY_USER),
        [JOB_PROGRAM] = programs->count == 1 ? programs->items[0] : report->programs,
        [JOB_SLURM_JOB] = definitions_property(defs, NONE, PROPERTY_SLURM_JOB),
        [JOB_STARTED] = started.text,
        [JOB_FINDING_KIND] = first ? first->kind : NULL,
        [JOB_FINDING] = first ? first->text : NULL,
        [JOB_VERDICT] = report->findings.verdict.text,
        [JOB_DIAGNOSIS] = diagnosis->count ? diagnosis->items[0] : NULL};
    struct job_row row;
    take_figures(report, &row);
    row.finding_seconds = first ? first->seconds : NAN;
    return set_row(job, &row, texts);
}

trace_status job_analyse(struct job *job, const struct cli_options *options)
{
    struct cli_options own = *options;
    struct cli_input input;
    struct report report = {0};
    own.is_one_of_many = true;
    trace_status status = cli_input_open(job->path, &own, &team_alone, &input);
    if (status == TRACE_OK) {
        status = report_open(
            &(struct analysis_request){input.request, .wanted = ANALYSE_FOR_FINDINGS}, &report);
        cli_input_close(&input);
    }
    if (status == TRACE_OK)
        status = pager_check();
    status =
        status == TRACE_OK ? take_report(job, &report) : job_set_unreadable(job, trace_error());
    report_close(&report);
    return status;
}

trace_status job_read_digest(struct job *job)
{
    struct digest digest;
    if (!digest_read(job->path, &digest))
        return TRACE_OK;
    const struct digest_figures *figures = &digest.figures;
    const char *command = digest_text(&digest, DIGEST_COMMAND);
    int length = 0;
    const char *name = command ? programs_name_in(command, &length) : "";
    char program[sizeof digest.texts];
    snprintf(program, sizeof program, "%.*s", length, name);
    struct words started = report_start_words(digest_text(&digest, DIGEST_START_TIME));
    const char *texts[JOB_TEXTS] = {[JOB_USER] = digest_text(&digest, DIGEST_USER),
                                    [JOB_PROGRAM] = program,
                                    [JOB_SLURM_JOB] = digest_text(&digest, DIGEST_SLURM_JOB),
                                    [JOB_STARTED] = started.text};
    struct job_row row = {
        .state = JOB_FINISHED,
        .ranks = figures->ranks,
        .nodes = figures->nodes,
        .threads = figures->threads,
        .cores = figures->cores,
        .seconds = (double)figures->run / 1e9,
        .efficiency = balance_efficiency(figures->useful, 0, figures->cores, figures->run).parallel,
        .finding_seconds = NAN};
    count_hours(&row, row.seconds);
    job->is_from_digest = true;
    return set_row(job, &row, texts);
}

bool job_row_is_whole(const struct job_row *row, size_t size)
{
    if (size <= sizeof *row || row->size != size || row->state >= JOB_STATES)
        return false;
    size_t ends = 0;
    for (size_t i = 0; i < size - sizeof *row; i++)
        ends += row->texts[i] == '\0';
    return ends == JOB_TEXTS;
}

const char *job_text(const struct job *job, enum job_text which)
{
    const char *text = job->row->texts;
    while (which--)
        text += strlen(text) + 1;
    return *text ? text : NULL;
}
