/* I/O by file, and outside MPI also by the user's line. */
#include "viewer/sections/values.h"

#define DETAIL_COLUMNS                                                                             \
    {"opens", "opens", COLUMN_COUNT}, {"open_seconds", NULL, COLUMN_SECONDS},                      \
        {"syncs", "syncs", COLUMN_COUNT}, {"sync_seconds", NULL, COLUMN_SECONDS},                  \
        {"format_seconds", "formatting", COLUMN_SECONDS}, {"under_512_b", NULL, COLUMN_COUNT},     \
        {"under_4_kib", NULL, COLUMN_COUNT}, {"under_64_kib", NULL, COLUMN_COUNT},                 \
        {"under_1_mib", NULL, COLUMN_COUNT},                                                       \
    {                                                                                              \
        "from_1_mib", NULL, COLUMN_COUNT                                                           \
    }

/* The default text has no room for the first three, and other text none for their zeros. */
#define DETAIL_VALUES(report, printer, sums, is_known, knows_format)                               \
    value_if((is_known) && shows(printer, (sums).opens), value_integer((sums).opens)),             \
        value_if(is_known, value_ticks(report, (sums).open_ticks)),                                \
        value_if((is_known) && shows(printer, (sums).syncs), value_integer((sums).syncs)),         \
        value_if(is_known, value_ticks(report, (sums).sync_ticks)),                                \
        value_if((knows_format) && shows(printer, (sums).format_ticks),                            \
                 value_ticks(report, (sums).format_ticks)),                                        \
        value_integer((sums).sizes[0]), value_integer((sums).sizes[1]),                            \
        value_integer((sums).sizes[2]), value_integer((sums).sizes[3]),                            \
        value_integer((sums).sizes[4])

static const struct table file_table = {
    "files", "I/O by file", .brief_rows = 3,
    TABLE_COLUMNS({"name", "", COLUMN_TEXT}, {NULL, "through", COLUMN_TEXT},
                  {"ranks", "ranks", COLUMN_COUNT}, {"seconds", "time", COLUMN_SECONDS},
                  {NULL, "operations", COLUMN_COUNT}, {"reads", NULL, COLUMN_COUNT},
                  {"bytes_read", "read", COLUMN_BYTES}, {"read_seconds", NULL, COLUMN_SECONDS},
                  {"writes", NULL, COLUMN_COUNT}, {"bytes_written", "written", COLUMN_BYTES},
                  {"write_seconds", NULL, COLUMN_SECONDS},
                  {"bytes_per_second", "bandwidth", COLUMN_RATE}, {"interface", NULL, COLUMN_TEXT},
                  DETAIL_COLUMNS)};

static const struct table line_table = {
    "file_lines", "I/O outside MPI", .brief_rows = 3,
    TABLE_COLUMNS({"function", "", COLUMN_TEXT}, {"via", "via", COLUMN_TEXT}, PLACE_COLUMNS("at"),
                  {NULL, "file", COLUMN_TEXT}, {"path", NULL, COLUMN_TEXT},
                  {"several_files", NULL, COLUMN_FLAG}, {"interface", NULL, COLUMN_TEXT},
                  {"ranks", "ranks", COLUMN_COUNT}, {"calls", "calls", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {NULL, "bytes", COLUMN_BYTES},
                  {"bytes_read", NULL, COLUMN_BYTES}, {"bytes_written", NULL, COLUMN_BYTES},
                  {"most_seconds", NULL, COLUMN_SECONDS}, {"most_rank", NULL, COLUMN_ID},
                  DETAIL_COLUMNS, {"library", NULL, COLUMN_TEXT})};

static bool shows(const struct printer *printer, uint64_t figure)
{
    return !printer->format->for_people || (!printer->brief && figure);
}

static const struct file *file_at(const struct report *report, uint32_t file)
{
    static const struct file unknown = {0};
    return file == NONE ? &unknown : &report->model.defs.files.items[file];
}

/* Other tools do not time it. */
static bool knows_formatting(const struct report *report)
{
    return definitions_property(&report->model.defs, NONE, PROPERTY_IO);
}

static uint64_t weigh_file(const void *item)
{
    const struct file_row *row = item;
    return io_ticks(&row->sums);
}

static void print_file(const struct report *report, struct printer *printer, const void *item)
{
    const struct file_row *row = item;
    const struct io_sums *sums = &row->sums;
    const struct file *file = file_at(report, row->file);
    bool is_outside = !file->is_of_mpi && report->results.file_io.is_recorded;
    printer_row(
        printer, value_text(file->name),
        value_if(report->results.file_io.is_recorded, value_name(file->interface)),
        value_integer(row->ranks), value_ticks(report, io_ticks(sums)),
        value_integer(sums->reads + sums->writes), value_integer(sums->reads),
        value_integer(sums->read_bytes), value_ticks(report, sums->read_ticks),
        value_integer(sums->writes), value_integer(sums->written_bytes),
        value_ticks(report, sums->write_ticks), value_real(row->bandwidth),
        value_name(file->interface),
        DETAIL_VALUES(report, printer, *sums, is_outside, is_outside && knows_formatting(report)));
}

static void print_files(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &file_table, &report->results.files, weigh_file, print_file);
}

const struct section section_files = {"files", "I/O time, bytes and bandwidth for each file",
                                      ANALYSE_WAITS, .brief = true, .print = print_files};

static uint64_t weigh_line(const void *item)
{
    const struct file_line_row *row = item;
    return io_ticks(&row->sums);
}

static void print_line(const struct report *report, struct printer *printer, const void *item)
{
    const struct file_line_row *row = item;
    const struct io_sums *sums = &row->sums;
    const struct file *file = file_at(report, row->main.file);
    struct place place = place_of_site(&report->model, row->site);
    struct words name = words_format("%s%s", file_short_name(&report->model.defs, row->main.file),
                                     row->main.among > 1 ? ", ..." : "");
    printer_row(printer, value_text(place.function), value_text(place.via), PLACE_VALUES(place),
                value_if(file->name, value_text(name.text)), value_text(file->name),
                value_integer(row->main.among > 1), value_name(file->interface),
                value_integer(row->spread.ranks), value_integer(sums->calls),
                value_ticks(report, io_ticks(sums)), value_integer(io_bytes(sums)),
                value_integer(sums->read_bytes), value_integer(sums->written_bytes),
                value_if_even(report, value_ticks(report, row->spread.most)),
                value_if_even(report, value_most_rank(row->spread)),
                DETAIL_VALUES(report, printer, *sums, true, knows_formatting(report)),
                value_text(place.library));
}

static void print_lines(const struct report *report, struct printer *printer)
{
    const struct file_io_results *found = &report->results.file_io;
    section_table(report, printer, &line_table, &found->lines, weigh_line, print_line);
    hint_if(!found->is_recorded, printer, "Trace with mpitrace --io to see file I/O outside MPI.");
}

const struct section section_file_lines = {"file_lines",
                                           "file I/O outside MPI by your own source line",
                                           .brief = true, .print = print_lines};
