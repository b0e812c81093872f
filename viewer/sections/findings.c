/* Why the run is slow, in plain words. */
#include "viewer/sections/section.h"

enum { BRIEF_FINDINGS = 5 };

static const struct table table = {
    "findings", NULL,
    TABLE_COLUMNS({"kind", NULL, COLUMN_TEXT}, {"text", NULL, COLUMN_TEXT},
                  {"seconds", NULL, COLUMN_SECONDS}, {"ranks", NULL, COLUMN_RANKS},
                  {"function", NULL, COLUMN_TEXT}, PLACE_COLUMNS(NULL),
                  {"worst_rank", NULL, COLUMN_ID}, {"worst_from", NULL, COLUMN_MOMENT},
                  {"worst_to", NULL, COLUMN_MOMENT}, {"uncertain_seconds", NULL, COLUMN_SECONDS},
                  {"via", NULL, COLUMN_TEXT}, {"library", NULL, COLUMN_TEXT})};

static const struct table withheld_table = {
    "withheld", "Withheld finding",
    TABLE_COLUMNS({"kind", "", COLUMN_TEXT}, {"seconds", "seems to cost", COLUMN_SECONDS},
                  {"least_seconds", "surely costs", COLUMN_SECONDS},
                  {"looks_like", "looks like", COLUMN_TEXT})};

static void print_row(const struct report *report, struct printer *printer, const void *row)
{
    const struct finding *finding = row;
    struct place place = finding->place;
    printer_row(printer, value_text(finding->kind), value_text(finding->text),
                value_estimated(finding->is_estimate, value_real(finding->seconds)),
                value_ranks(finding->ranks.items, finding->ranks.count), value_text(place.function),
                PLACE_VALUES(place), value_id(finding->rank),
                value_if(finding->rank != NONE, value_moment(report, finding->begin)),
                value_if(finding->rank != NONE, value_moment(report, finding->end)),
                value_if(report->model.clock_error.known, value_real(finding->uncertain)),
                value_text(place.via), value_text(place.via ? place.library : NULL));
}

static void print(const struct report *report, struct printer *printer)
{
    const struct findings *findings = &report->findings;
    section_table(report, printer, &table, &findings->list, NULL, print_row);
    printer_prose(printer, PROSE_HEADING, "", "Findings");
    printer_prose(printer, PROSE_PLAIN, "", "%s", findings->verdict.text);
    for (size_t i = 0; i < findings->list.count && !(printer->brief && i == BRIEF_FINDINGS); i++)
        printer_prose(printer, PROSE_PLAIN, words_format("%zu.", i + 1).text, "%s",
                      findings->list.items[i].text);
    if (findings->doubt)
        printer_prose(printer, PROSE_PLAIN, "", "%s%s", findings->doubt,
                      findings->withheld.count ? " See --section withheld." : "");
}

static void print_withheld_row(const struct report *report, struct printer *printer,
                               const void *row)
{
    const struct withheld_finding *finding = row;
    printer_row(printer, value_text(finding->kind),
                value_estimated(report->model.is_totalled, value_real(finding->seconds)),
                value_estimated(report->model.is_totalled, value_real(finding->least_seconds)),
                value_text(finding->looks_like.text));
}

static void print_withheld(const struct report *report, struct printer *printer)
{
    if (printer->format->for_people && !report->results.uncertainty.noticeable &&
        report->findings.withheld.count == 0)
        return;
    section_table(report, printer, &withheld_table, &report->findings.withheld, NULL,
                  print_withheld_row);
}

const struct section section_findings = {"findings",
                                         "why the run is slow, who causes it, and where",
                                         ANALYSE_DEFAULT, .brief = true, .print = print};
const struct section section_withheld = {"withheld",
                                         "findings that the nodes' clocks could explain",
                                         ANALYSE_DEFAULT, .print = print_withheld};
