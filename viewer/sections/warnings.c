/* What the trace lacks. The default text closes with that, and with how far to trust its times. */
#include "viewer/sections/section.h"

static const struct table table = {"warnings", "Warnings", .shape = TABLE_LIST,
                                   TABLE_COLUMNS({"text", "", COLUMN_TEXT})};

enum { BRIEF_WARNINGS = 4 };

static void append(struct words *words, struct words sentence)
{
    *words = words_format("%s%s%s", words->text, *words->text ? " " : "", sentence.text);
}

static struct words accuracy_words(const struct report *report)
{
    const struct quality *quality = &report->results.quality;
    const char *mpi = definitions_property(&report->model.defs, NONE, PROPERTY_MPI);
    struct words words = {""};
    if (mpi && *mpi)
        words = words_format("%.60s.", mpi);
    if (isfinite(quality->tracer_share))
        append(&words, words_format("The tracer's share of the run is estimated at %s.",
                                    words_percent(quality->tracer_share).text));
    /* report_clock_words() states the uncertainty, or the largest shift if that is more. */
    bool is_stated = report->results.uncertainty.noticeable &&
                     (quality->largest_shift_ns == UNKNOWN ||
                      quality->largest_shift_ns <= quality->clock_uncertainty_ns);
    if (quality->clock_uncertainty_ns != UNKNOWN && !is_stated)
        append(&words, words_format("The clock uncertainty is %s.",
                                    words_seconds(quality->clock_uncertainty_ns / 1e9).text));
    if (quality->shifted_events == 0)
        append(&words, words_format("No event was shifted."));
    else if (quality->shifted_events != UNKNOWN)
        append(&words, words_format("Causality shifted %s by up to %s.",
                                    words_counted(quality->shifted_events, "event").text,
                                    words_seconds(quality->largest_shift_ns / 1e9).text));
    return words;
}

static void print(const struct report *report, struct printer *printer)
{
    const struct quality *quality = &report->results.quality;
    if (!printer->brief) {
        section_table(report, printer, &table, &quality->warnings, NULL, print_text_row);
        return;
    }
    printer_prose(printer, PROSE_HEADING, "", "About this trace");
    for (size_t i = 0; i < quality->warnings.count && i < BRIEF_WARNINGS; i++)
        printer_prose(printer, PROSE_PLAIN, "Warning:", "%s", quality->warnings.items[i]);
    if (quality->warnings.count > BRIEF_WARNINGS)
        printer_prose(printer, PROSE_PLAIN, "", "--section warnings has %zu more.",
                      quality->warnings.count - BRIEF_WARNINGS);

    printer_prose(printer, PROSE_PLAIN, "", "%s", report_clock_words(report).text);
    printer_prose(printer, PROSE_ASIDE, "", "%s", accuracy_words(report).text);
    printer_prose(printer, PROSE_ASIDE, "",
                  "--section NAME shows more, such as waits, critical_path or delays; --help "
                  "lists all.");
}

const struct section section_warnings = {"warnings", "what the trace lacks", ANALYSE_WAITS,
                                         .brief = true, .print = print};
