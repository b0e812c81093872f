/* OpenMP's parallel regions, the serial code between them, and where threads wait. */
#include <inttypes.h>
#include <string.h>

#include "trace/diagnosis/thread_places.h"
#include "viewer/sections/values.h"

#define CONSTRUCT_COLUMNS                                                                          \
    {"name", NULL, COLUMN_TEXT}, {"caller", NULL, COLUMN_TEXT}, {"file", NULL, COLUMN_TEXT},       \
        {"line", NULL, COLUMN_ID}, {"via", NULL, COLUMN_TEXT},                                     \
    {                                                                                              \
        "library", NULL, COLUMN_TEXT                                                               \
    }
#define CONSTRUCT_VALUES(place)                                                                    \
    value_text((place).function), value_text((place).caller), value_text((place).file),            \
        value_line((place).line), value_text((place).via), value_text((place).library)

/* As a part of all threads' time. */
static struct value value_loss(const struct report *report, uint64_t ticks)
{
    return value_real((double)ticks / thread_time_all(&report->results.threads.all));
}

static struct value value_longest(const struct report *report, struct instance longest)
{
    return value_if(longest.end > longest.begin, value_ticks(report, longest.end - longest.begin));
}

static struct value value_longest_rank(const struct report *report, struct instance longest)
{
    return longest.end > longest.begin
               ? value_integer(report->model.defs.locations.items[longest.location].rank)
               : value_unknown;
}

static void hint_at_openmp(const struct report *report, struct printer *printer)
{
    hint_if(!report->results.threads.has_openmp, printer,
            report->model.flaws[FLAW_UNKNOWN_TEAMS]
                ? "The trace does not say which threads form a team."
                : "The trace has no parallel regions.");
}

#define REGION_COLUMNS(rank_key, rank_title, rank_type)                                            \
    TABLE_COLUMNS(                                                                                 \
        {NULL, "", COLUMN_TEXT}, CONSTRUCT_COLUMNS, {rank_key, rank_title, rank_type},             \
        {"calls", "calls", COLUMN_COUNT}, {"totalled_calls", NULL, COLUMN_COUNT},                  \
        {NULL, "threads", COLUMN_TEXT}, {"least_threads", NULL, COLUMN_COUNT},                     \
        {"most_threads", NULL, COLUMN_COUNT}, {"seconds", "time", COLUMN_SECONDS},                 \
        {"useful_seconds", NULL, COLUMN_SECONDS}, {"mpi_seconds", NULL, COLUMN_SECONDS},           \
        {"mpi_idle_seconds", NULL, COLUMN_SECONDS}, {"serial_seconds", NULL, COLUMN_SECONDS},      \
        {"imbalance_seconds", NULL, COLUMN_SECONDS}, {"scheduling_seconds", NULL, COLUMN_SECONDS}, \
        {"openmp_wait_seconds", NULL, COLUMN_SECONDS},                                             \
        {"load_balance", "balance", COLUMN_FRACTION},                                              \
        {"scheduling", "scheduling", COLUMN_FRACTION},                                             \
        {"lock_wait_seconds", "at locks", COLUMN_SECONDS}, {"loss", "loses", COLUMN_FRACTION},     \
        {"busiest_thread", "busiest", COLUMN_ID}, {"tasks", NULL, COLUMN_COUNT},                   \
        {"nested", NULL, COLUMN_FLAG}, {"longest_seconds", NULL, COLUMN_SECONDS},                  \
        {"longest_rank", NULL, COLUMN_ID})

static const struct table region_table = {"parallel_regions", "Parallel region", .brief_rows = 5,
                                          REGION_COLUMNS("ranks", NULL, COLUMN_COUNT)};
static const struct table region_rank_table = {"parallel_region_ranks", "Parallel region",
                                               REGION_COLUMNS("rank", "rank", COLUMN_ID)};

static uint64_t weigh_region(const void *row)
{
    return parallel_row_ticks(row);
}

static void print_region(const struct report *report, struct printer *printer, const void *item)
{
    const struct parallel_row *row = item;
    const struct thread_time *time = &row->time;
    struct place place = place_of_construct(&report->model, row->region, row->context);
    struct words line = place_construct_line(&report->model, row->region, row->context);
    struct words sizes =
        row->least_size == row->most_size
            ? words_format("%" PRIu32, row->most_size)
            : words_format("%" PRIu32 "-%" PRIu32, row->least_size, row->most_size);
    double in_teams = row->team_ticks - row->recursive_ticks;
    double balanced = fdim(in_teams, time->imbalance);
    bool for_people = printer->format->for_people;
    printer_row(
        printer, value_text(*line.text ? line.text : place.function), CONSTRUCT_VALUES(place),
        value_integer(row->rank == NONE ? row->ranks : row->rank), value_integer(row->executions),
        value_integer(row->totalled), value_text(sizes.text), value_integer(row->least_size),
        value_integer(row->most_size), value_ticks(report, parallel_row_ticks(row)),
        value_ticks(report, time->useful), value_mpi_ticks(report, time->mpi),
        value_mpi_ticks(report, time->mpi_idle), value_ticks(report, time->serial),
        value_ticks(report, time->imbalance), value_ticks(report, time->scheduling),
        value_ticks(report, time->waiting), value_real(balanced / in_teams),
        value_real(fdim(balanced, time->scheduling) / balanced),
        value_if(time->lock_waiting || !for_people, value_ticks(report, time->lock_waiting)),
        value_loss(report, thread_time_loss(time)),
        value_if(!printer->brief, value_id(row->busiest_index)), value_integer(row->tasks),
        value_integer(row->is_nested), value_longest(report, row->longest),
        value_longest_rank(report, row->longest));
}

static void print_regions(const struct report *report, struct printer *printer)
{
    const struct thread_results *found = &report->results.threads;
    if (printer->brief && (found->most_threads < 2 || report->findings.stalled))
        return;
    section_table(report, printer, &region_table, &found->regions, weigh_region, print_region);
    hint_at_openmp(report, printer);
}

static void print_region_ranks(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &region_rank_table, &report->results.threads.regions_by_rank,
                  NULL, print_region);
    hint_at_openmp(report, printer);
}

const struct section section_parallel_regions = {
    "parallel_regions", "OpenMP's parallel regions, and how well threads share them",
    ANALYSE_THREADS, .brief = true, .print = print_regions};
const struct section section_parallel_region_ranks = {
    "parallel_region_ranks", "the same on each rank", ANALYSE_THREADS, .on_request = true,
    .print = print_region_ranks};

static const struct table serial_table = {
    "serial_sections", "Serial section",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {"from_function", NULL, COLUMN_TEXT},
                  {"from_file", NULL, COLUMN_TEXT}, {"from_line", NULL, COLUMN_ID},
                  {"to_function", NULL, COLUMN_TEXT}, {"to_file", NULL, COLUMN_TEXT},
                  {"to_line", NULL, COLUMN_ID}, {"inside", NULL, COLUMN_FLAG},
                  {"ranks", "ranks", COLUMN_COUNT}, {"visits", "visits", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {"idle_seconds", "idle", COLUMN_SECONDS},
                  {"loss", "loses", COLUMN_FRACTION},
                  {"sampled_function", "mostly in", COLUMN_TEXT},
                  {"longest_seconds", NULL, COLUMN_SECONDS}, {"longest_rank", NULL, COLUMN_ID})};

static uint64_t weigh_serial(const void *row)
{
    return ((const struct serial_row *)row)->idle;
}

static void print_serial(const struct report *report, struct printer *printer, const void *item)
{
    const struct serial_row *row = item;
    struct place from = place_of_serial_end(&report->model, row->from);
    struct place to = place_of_serial_end(&report->model, row->to);
    printer_row(printer, value_text(place_serial_brief(&report->model, row).text),
                SITE_VALUES(from), SITE_VALUES(to), value_integer(row->is_inside),
                value_integer(row->ranks), value_integer(row->visits),
                value_ticks(report, row->ticks), value_ticks(report, row->idle),
                value_loss(report, row->idle),
                value_if(2 * row->samples_there > row->samples,
                         value_text(place_of_context(&report->model, row->sampled).caller)),
                value_longest(report, row->longest), value_longest_rank(report, row->longest));
}

static void print_serial_sections(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &serial_table, &report->results.threads.serial, weigh_serial,
                  print_serial);
    hint_at_openmp(report, printer);
}

const struct section section_serial_sections = {"serial_sections",
                                                "the code that leaves OpenMP's threads idle",
                                                ANALYSE_THREADS, .print = print_serial_sections};

static const struct table wait_table = {
    "thread_waits", "Threads wait at",
    TABLE_COLUMNS({"kind", "", COLUMN_TEXT}, {NULL, "line", COLUMN_TEXT}, CONSTRUCT_COLUMNS,
                  {NULL, "in region", COLUMN_TEXT}, {"parallel_region", NULL, COLUMN_TEXT},
                  {"ranks", "ranks", COLUMN_COUNT}, {"count", "count", COLUMN_COUNT},
                  {"seconds", "time", COLUMN_SECONDS}, {"loss", "loses", COLUMN_FRACTION},
                  {"longest_seconds", "longest", COLUMN_SECONDS},
                  {"longest_rank", "on rank", COLUMN_ID})};

static uint64_t weigh_wait(const void *row)
{
    return ((const struct thread_wait_row *)row)->ticks;
}

/* One lock has a row for each parallel region that takes it. NULL where the line says as much. */
static const char *region_around(const struct model *model, const struct thread_wait_row *row)
{
    if (row->parallel_region == NONE || row->parallel_region == row->region || row->is_closing)
        return NULL;
    const char *name = model->defs.regions.items[row->parallel_region].name;
    const char *place = strchr(name, '@');
    return place ? place + 1 : name;
}

static void print_wait(const struct report *report, struct printer *printer, const void *item)
{
    const struct thread_wait_row *row = item;
    const struct model *model = &report->model;
    struct place place = place_of_construct(model, row->region, row->context);
    bool is_totalled = row->region == row->parallel_region;
    struct words kind = is_totalled       ? words_format("locks in region")
                        : row->is_closing ? words_format("end of region")
                                          : place_construct_kind(model, row->region);
    printer_row(printer, value_text(kind.text),
                value_name(place_construct_line(model, row->region, row->context).text),
                CONSTRUCT_VALUES(place), value_name(region_around(model, row)),
                value_region(report, row->parallel_region), value_integer(row->ranks),
                value_if(!is_totalled, value_integer(row->count)), value_ticks(report, row->ticks),
                value_loss(report, row->loss), value_longest(report, row->longest),
                value_longest_rank(report, row->longest));
}

static void print_waits(const struct report *report, struct printer *printer)
{
    section_table(report, printer, &wait_table, &report->results.threads.waits, weigh_wait,
                  print_wait);
    hint_at_openmp(report, printer);
}

const struct section section_thread_waits = {"thread_waits",
                                             "the waiting at OpenMP's barriers and locks",
                                             ANALYSE_THREADS, .print = print_waits};
