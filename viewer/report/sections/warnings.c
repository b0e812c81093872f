/* What the trace lacks. The default text closes with that, and with how far to trust its times. */
#include "viewer/report/sections/section.h"

static const struct table table = {"warnings", "Warnings", .shape = TABLE_LIST,
                                   TABLE_COLUMNS({"text", "", COLUMN_TEXT})};

enum { BRIEF_WARNINGS = 4 };

static void print_row(const struct report *report, struct printer *printer, const void *row)
{
    (void)report;
    printer_row(printer, value_text(*(char *const *)row));
}

static struct words accuracy_words(const struct quality *quality)
{
    struct words words = {""};
    if (isfinite(quality->tracer_share))
        words = words_format("Tracing took about %s of the run. ",
                             words_percent(quality->tracer_share).text);
    if (quality->clock_uncertainty_ns == 0)
        words = words_format("%sAll ranks share one clock. ", words.text);
    else if (quality->clock_uncertainty_ns != UNKNOWN)
        words = words_format("%sThe clock uncertainty is %s. ", words.text,
                             words_seconds(quality->clock_uncertainty_ns / 1e9).text);
    if (quality->shifted_events && quality->shifted_events != UNKNOWN)
        words = words_format("%sCausality shifted %s by up to %s.", words.text,
                             words_counted(quality->shifted_events, "event").text,
                             words_seconds(quality->largest_shift_ns / 1e9).text);
    return words;
}

static void print(const struct report *report, struct printer *printer)
{
    const struct quality *quality = &report->results.quality;
    if (!printer->brief) {
        section_table(report, printer, &table, &quality->warnings, NULL, print_row);
        return;
    }
    printer_prose(printer, PROSE_HEADING, "", "About this trace");
    for (size_t i = 0; i < quality->warnings.count && i < BRIEF_WARNINGS; i++)
        printer_prose(printer, PROSE_PLAIN, "Warning:", "%s", quality->warnings.items[i]);
    if (quality->warnings.count > BRIEF_WARNINGS)
        printer_prose(printer, PROSE_PLAIN, "", "--section warnings has %zu more.",
                      quality->warnings.count - BRIEF_WARNINGS);
    const char *mpi = definitions_property(&report->model.defs, NONE, "mpitrace::mpi");
    if (mpi && *mpi)
        printer_prose(printer, PROSE_ASIDE, "", "%s", words_format("%s", mpi).text);
    printer_prose(printer, PROSE_ASIDE, "", "%s", accuracy_words(quality).text);
    printer_prose(printer, PROSE_ASIDE, "",
                  "--section NAME shows more, such as waits, critical_path or delays; --help "
                  "lists all.");
}

const struct section section_warnings = {"warnings", "what the trace lacks", ANALYSE_WAITS,
                                         .brief = true, .print = print};
