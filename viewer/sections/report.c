#include "viewer/sections/report.h"

#include <string.h>
#include <time.h>

#include "viewer/sections/estimates.h"

enum { PROGRAMS_IN_TITLE = 12 };

/* Leaves `*joined` NULL if there are no texts. */
static trace_status join(const text_array *texts, size_t most, const char *separator, char **joined)
{
    if (texts->count == 0)
        return TRACE_OK;
    size_t size;
    FILE *stream = open_memstream(joined, &size);
    if (!stream)
        return trace_no_memory();
    for (size_t i = 0; i < texts->count && i < most; i++)
        fprintf(stream, "%s%s", i ? separator : "", texts->items[i]);
    if (texts->count > most)
        fprintf(stream, "%s%zu more", separator, texts->count - most);
    return fclose(stream) == 0 ? TRACE_OK : trace_no_memory();
}

static trace_status list_programs(struct report *report)
{
    const struct programs *programs = &report->results.groups.programs;
    TRACE_TRY(join(&programs->paths, SIZE_MAX, ", ", &report->executables));
    return programs->names.count > 1
               ? join(&programs->names, PROGRAMS_IN_TITLE, " + ", &report->programs)
               : TRACE_OK;
}

trace_status report_open(const struct analysis_request *request, struct report *report)
{
    *report = (struct report){.team = request->input.team};
    TRACE_TRY(analysis_run(request, &report->model, &report->results));
    TRACE_TRY(team_agree(report->team, list_programs(report)));
    if (request->wanted & ANALYSE_WAITS)
        TRACE_TRY(hang_explain(report->team, &report->model, &report->hang));
    bool wants_findings =
        report->team->member == 0 && (ANALYSE_FOR_FINDINGS & ~request->wanted) == 0;
    return team_agree(report->team, wants_findings
                                        ? findings_derive(&report->model, &report->results,
                                                          &report->hang, &report->findings)
                                        : TRACE_OK);
}

trace_status report_print(const struct report *report, const struct section *const *sections,
                          struct printer printer)
{
    bool prints = report->team->member == 0;
    printer.judge = report->model.is_totalled ? estimates_judge_column : NULL;
    printer.judge_context = report;
    if (prints)
        printer_open(&printer);
    for (const struct section *const *at = sections ? sections : report_sections; *at; at++) {
        const struct section *section = *at;
        bool wanted = sections || (printer.brief ? section->brief : !section->on_request);
        if (wanted && (prints || section->collective))
            section->print(report, &printer);
    }
    return team_agree(report->team, prints ? printer_close(&printer) : printer.status);
}

const char *report_command(const struct report *report)
{
    if (report->programs)
        return report->programs;
    const char *command = definitions_property(&report->model.defs, NONE, PROPERTY_COMMAND);
    const char *slash = command ? memrchr(command, '/', strcspn(command, " ")) : NULL;
    return slash ? slash + 1 : command;
}

struct words report_start_words(const char *start_time)
{
    time_t seconds = start_time ? strtoll(start_time, NULL, 10) : 0;
    struct words words = {""};
    struct tm date;
    if (seconds > 0 && gmtime_r(&seconds, &date))
        strftime(words.text, sizeof words.text, "%FT%TZ", &date);
    return words;
}

uint32_t report_threads(const struct report *report)
{
    const struct definitions *defs = &report->model.defs;
    for (uint32_t rank = 0; rank < defs->ranks.count; rank++)
        if (definitions_property(defs, rank, PROPERTY_OPENMP_UNRECORDED))
            return 0;
    return later(report->results.threads.most_threads, 1);
}

struct words report_clock_words(const struct report *report)
{
    const struct model *model = &report->model;
    const struct uncertainty *found = &report->results.uncertainty;
    if (!found->noticeable)
        return (struct words){""};
    uint64_t waiting = 0, mean = report->results.quality.clock_mean_uncertainty_ns;
    for (size_t rank = 0; rank < report->results.ranks.count; rank++)
        waiting += report->results.ranks.items[rank].wait;
    struct words all = words_seconds(model_seconds(model, waiting)),
                 part = words_seconds(model_seconds(model, found->of_ranks.uncertain));
    struct words average = words_format(" (%s on average)", words_seconds(mean / 1e9).text);
    return words_format("The nodes' clocks are only known within %s%s. They could explain %s of "
                        "the %s that the ranks wait, and could hide %s more.",
                        words_seconds(model_seconds(model, model->clock_error.most)).text,
                        mean == UNKNOWN ? "" : average.text,
                        waiting && strcmp(part.text, all.text) == 0 ? "all" : part.text, all.text,
                        words_seconds(model_seconds(model, found->of_ranks.hidden)).text);
}

bool report_ideal_is_uncertain(const struct report *report)
{
    const struct results *results = &report->results;
    return results->uncertainty.noticeable && isfinite(results->efficiency.transfer) &&
           results->most_ideal_ticks - results->least_ideal_ticks >
               results->judged_ticks / SLIGHT_PARTS_OF_RUN;
}

void report_close(struct report *report)
{
    free(report->programs);
    free(report->executables);
    findings_free(&report->findings);
    hang_free(&report->hang);
    analysis_free(&report->model, &report->results);
}
