/* The sampled computation by source line. The full text also lists the source around hot lines. */
#include <inttypes.h>
#include <string.h>

#include "viewer/sections/profile/source.h"
#include "viewer/sections/profile/values.h"

/* The listing has the lines with this part of the samples, and those near them. */
enum { LISTED_SHARE = 100, NEARBY_LINES = 3, TAB_WIDTH = 8 };

static const struct table table = {
    "hot_lines", "Hot line", .brief_rows = 3,
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {"function", NULL, COLUMN_TEXT},
                  {"file", NULL, COLUMN_TEXT}, {"line", NULL, COLUMN_ID},
                  {"self_seconds", "self", COLUMN_SECONDS}, {"share", "share", COLUMN_FRACTION},
                  {"module", NULL, COLUMN_TEXT}, {"offset", NULL, COLUMN_TEXT},
                  {"source_state", NULL, COLUMN_TEXT}, {"source", NULL, COLUMN_TEXT},
                  {NULL, "source", COLUMN_TEXT})};

static const struct table listing_table = {
    NULL, "Source",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {NULL, "self", COLUMN_TEXT},
                  {NULL, "share", COLUMN_TEXT}, {NULL, "", COLUMN_TEXT})};

/* A file, with its range of the profile's lines. */
struct hot_file {
    const struct line_row *first, *end;
    uint64_t self, hottest;
    struct source_file source;
};

struct hot_line {
    const struct line_row *row;
    const struct source_file *source;
};

typedef ARRAY(struct hot_file) hot_files;

static const struct context *context_of(const struct report *report, const struct line_row *row)
{
    return &report->model.defs.contexts.items[row->context];
}

static trace_status read_files(const struct report *report, hot_files *files)
{
    const struct profile *profile = &report->results.profile;
    for (size_t i = 0; i < profile->lines.count; i++) {
        const struct line_row *row = &profile->lines.items[i];
        if (i == 0 || strcmp(context_of(report, row)->file, context_of(report, row - 1)->file) != 0)
            TRACE_TRY(array_push(files, (struct hot_file){.first = row}));
        struct hot_file *file = &files->items[files->count - 1];
        file->end = row + 1;
        file->self += row->self;
        file->hottest = later(file->hottest, row->self);
    }
    for (size_t i = 0; i < files->count; i++) {
        const struct context *last = context_of(report, files->items[i].end - 1);
        TRACE_TRY(source_read(last->file, last->line, report->model.defs.date_ns,
                              &files->items[i].source));
    }
    return TRACE_OK;
}

/* Tabs would be shown as control characters. */
static struct words without_tabs(const char *text)
{
    char wide[2 * sizeof(struct words)];
    size_t length = 0;
    for (; *text && length + TAB_WIDTH < sizeof wide; text++)
        do
            wide[length++] = *text == '\t' ? ' ' : *text;
        while (*text == '\t' && length % TAB_WIDTH);
    return words_format("%.*s", (int)length, wide);
}

/* In a changed file the text may be another line's, so people get the function's name. */
static void print_line(const struct report *report, struct printer *printer, const void *item)
{
    static const char *const states[] = {"missing", "found", "changed"};
    const struct hot_line *line = item;
    struct place place = place_of_context(&report->model, line->row->context);
    const char *text = source_line(line->source, place.line);
    struct words shown = words_format("in %s", place.caller);
    if (text && line->source->state == SOURCE_FOUND)
        shown = without_tabs(text + strspn(text, " \t"));
    printer_row(printer, value_text(place_words(place).text), value_text(place.caller),
                value_text(place.file), value_line(place.line),
                value_sampled(report, line->row->self), value_sample_share(report, line->row->self),
                value_text(place.module), value_text(place.offset),
                value_if(place.line, value_text(states[line->source->state])), value_text(text),
                value_if(place.line, value_text(shown.text)));
}

static bool is_listed(const struct report *report, uint64_t samples)
{
    return samples * LISTED_SHARE >= report->results.profile.compute_samples;
}

/* Lists lines `from` to `to`. Returns the first of the file's rows that lies after them. */
static const struct line_row *list_lines(const struct report *report, struct printer *printer,
                                         const struct hot_file *file, const struct line_row *row,
                                         uint64_t from, uint64_t to)
{
    for (uint64_t line = from; line <= to && source_line(&file->source, line); line++) {
        uint64_t samples = 0;
        for (; row < file->end && context_of(report, row)->line <= line; row++)
            samples += context_of(report, row)->line == line ? row->self : 0;
        struct words share =
            words_format("%5s", words_percent(value_sample_share(report, samples).real).text);
        printer_row(printer, value_text(words_format("%5" PRIu64, line).text),
                    value_text(sampled_cell(report, samples).text),
                    value_text(samples ? share.text : ""),
                    value_text(without_tabs(source_line(&file->source, line)).text));
    }
    return row;
}

static void list_source(const struct report *report, struct printer *printer,
                        const struct hot_file *file)
{
    const struct line_row *unlisted = file->first;
    struct value blank = value_text("");
    uint64_t listed = 0;
    printer_begin(printer, &listing_table);
    for (const struct line_row *row = file->first; row < file->end; row++) {
        uint64_t line = context_of(report, row)->line;
        if (!is_listed(report, row->self) || !source_line(&file->source, line))
            continue;
        uint64_t from = later(listed + 1, line - earlier(line, NEARBY_LINES));
        if (listed && from > listed + 1)
            printer_row(printer, value_text("  ..."), blank, blank, blank);
        listed = line + NEARBY_LINES;
        unlisted = list_lines(report, printer, file, unlisted, from, listed);
    }
    printer_end(printer);
}

static void print_file(const struct report *report, struct printer *printer,
                       const struct hot_file *file)
{
    const char *path = context_of(report, file->first)->file;
    if (!*path || !is_listed(report, file->hottest))
        return;
    printer_prose(printer, PROSE_HEADING, "", "%s: %s of the samples", path,
                  words_percent(value_sample_share(report, file->self).real).text);
    if (file->source.state == SOURCE_MISSING) {
        printer_prose(printer, PROSE_PLAIN, "",
                      "This source file cannot be read here. Run the report in a folder that has "
                      "it.");
        return;
    }
    if (file->source.state == SOURCE_CHANGED)
        printer_prose(printer, PROSE_PLAIN, "Warning:",
                      "this file has changed since the run, so the times may stand beside the "
                      "wrong lines.");
    list_source(report, printer, file);
}

static int hottest_file_first(const void *left, const void *right)
{
    const struct hot_file *a = left, *b = right;
    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->first, b->first);
}

static uint64_t weigh_line(const void *line)
{
    return ((const struct hot_line *)line)->row->self;
}

static void print_files(const struct report *report, struct printer *printer, hot_files *files)
{
    ARRAY(struct hot_line) lines = {0};
    array_sort(files, hottest_file_first);
    for (size_t i = 0; i < files->count; i++) {
        const struct hot_file *file = &files->items[i];
        if (!printer->brief && printer_shows(printer, &listing_table))
            print_file(report, printer, file);
        for (const struct line_row *row = file->first; row < file->end; row++)
            if (!printer->brief || (context_of(report, row)->line && is_listed(report, row->self)))
                printer_check(printer, array_push(&lines, (struct hot_line){row, &file->source}));
    }
    section_table(report, printer, &table, &lines, weigh_line, print_line);
    array_free(&lines);
}

static void print(const struct report *report, struct printer *printer)
{
    hot_files files = {0};
    printer_check(printer, read_files(report, &files));
    if (printer->status == TRACE_OK)
        print_files(report, printer, &files);
    hint_at_sampling(report, printer);
    for (size_t i = 0; i < files.count; i++)
        source_free(&files.items[i].source);
    array_free(&files);
}

const struct section section_hot_lines = {"hot_lines",
                                          "the sampled computation by line, as annotated source",
                                          ANALYSE_SAMPLES, .brief = true, .print = print};
