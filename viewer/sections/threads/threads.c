/* The time of each thread. The default text shows a few: by their number, as means over the ranks.
 */
#include <inttypes.h>

#include "viewer/sections/values.h"

enum { BRIEF_ROWS = 8 };

static const struct table table = {
    "threads", "Rank",
    TABLE_COLUMNS(
        {"rank", "", COLUMN_ID}, {"thread", "thread", COLUMN_ID},
        {"openmp_number", "OpenMP's", COLUMN_ID}, {"role", "role", COLUMN_TEXT},
        {"counted", NULL, COLUMN_FLAG}, {"useful_seconds", "work", COLUMN_SECONDS},
        {"mpi_seconds", "MPI", COLUMN_SECONDS}, {"openmp_wait_seconds", "waiting", COLUMN_SECONDS},
        {"idle_seconds", "idle", COLUMN_SECONDS}, {"lock_wait_seconds", NULL, COLUMN_SECONDS},
        {"mpi_idle_seconds", NULL, COLUMN_SECONDS}, {"serial_seconds", NULL, COLUMN_SECONDS},
        {"imbalance_seconds", NULL, COLUMN_SECONDS}, {"scheduling_seconds", NULL, COLUMN_SECONDS},
        {NULL, BAR_LEGEND, COLUMN_BAR})};

static const struct table brief_table = {
    NULL, "Time by thread",
    TABLE_COLUMNS({NULL, "", COLUMN_TEXT}, {NULL, "work", COLUMN_SECONDS},
                  {NULL, "MPI", COLUMN_SECONDS}, {NULL, "waiting", COLUMN_SECONDS},
                  {NULL, "idle", COLUMN_SECONDS}, {NULL, BAR_LEGEND, COLUMN_BAR})};

static const char *role_name(const struct thread_row *row)
{
    return row->is_listener             ? "listener"
           : row->role == THREAD_WORKER ? "worker"
           : row->counts                ? "primary"
                                        : "other";
}

static struct value bar_of(const struct report *report, const struct thread_time *time,
                           double threads)
{
    double all = (double)report->results.judged_ticks * threads;
    return value_bar(time->useful / all, time->mpi / all, time->waiting / all);
}

static struct value value_of_team(const struct report *report, const struct thread_row *row,
                                  uint64_t ticks)
{
    return value_if(row->counts && report->results.threads.has_openmp, value_ticks(report, ticks));
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct thread_row *row = item;
    const struct definitions *defs = &report->model.defs;
    const struct thread_time *time = &row->time;
    uint32_t rank = defs->locations.items[row->location].rank;
    bool is_known = row->counts || row->calls_mpi;
    printer_row(
        printer, value_integer(rank),
        value_integer(row->location - defs->ranks.items[rank].first_location),
        value_id(row->number), value_text(role_name(row)), value_integer(row->counts),
        value_if(is_known, value_ticks(report, time->useful)), value_mpi_ticks(report, time->mpi),
        value_of_team(report, row, time->waiting),
        value_of_team(report, row, thread_time_idle(time)),
        value_of_team(report, row, time->lock_waiting), value_of_team(report, row, time->mpi_idle),
        value_of_team(report, row, time->serial), value_of_team(report, row, time->imbalance),
        value_of_team(report, row, time->scheduling), bar_of(report, time, 1));
}

/* Threads that the default text shows in one row. */
struct thread_group {
    uint32_t first, last; /* their numbers, if they are in teams */
    uint32_t threads;
    struct thread_time time;
};

enum { LISTENERS = BRIEF_ROWS, OTHERS, GROUPS };

static void print_group(const struct report *report, struct printer *printer, struct words name,
                        const struct thread_group *group, bool in_teams)
{
    const struct thread_time *time = &group->time;
    if (group->threads == 0)
        return;
    printer_row(
        printer,
        value_text(words_format("%s%s", name.text, group->threads > 1 ? ", mean" : "").text),
        value_ticks(report, time->useful / group->threads),
        value_mpi_ticks(report, time->mpi / group->threads),
        value_if(in_teams, value_ticks(report, time->waiting / group->threads)),
        value_if(in_teams, value_ticks(report, thread_time_idle(time) / group->threads)),
        bar_of(report, time, group->threads));
}

/* Thread 0 has a row of its own, since it alone runs the serial code. */
static void group_threads(const struct report *report, struct thread_group groups[GROUPS])
{
    const struct thread_results *found = &report->results.threads;
    uint32_t most = 0;
    for (size_t i = 0; i < found->threads.count; i++)
        if (found->threads.items[i].number != NONE)
            most = later(most, found->threads.items[i].number);
    uint32_t step = later((most + BRIEF_ROWS - 2) / (BRIEF_ROWS - 1), 1);
    for (size_t i = 0; i < found->threads.count; i++) {
        const struct thread_row *row = &found->threads.items[i];
        uint32_t number = row->number == NONE ? 0 : row->number;
        if (!row->counts && !row->calls_mpi)
            continue;
        struct thread_group *group = &groups[row->is_listener ? LISTENERS
                                             : row->counts    ? (number + step - 1) / step
                                                              : OTHERS];
        group->first = group->threads++ ? earlier(group->first, number) : number;
        group->last = later(group->last, number);
        thread_time_add(&group->time, &row->time);
    }
}

static void print_brief(const struct report *report, struct printer *printer)
{
    struct thread_group groups[GROUPS] = {0};
    bool has_teams = report->results.threads.most_threads > 1 && report->results.threads.has_openmp;
    group_threads(report, groups);
    if (report->findings.stalled ||
        (!has_teams && !groups[LISTENERS].threads && !groups[OTHERS].threads))
        return;
    printer_begin(printer, &brief_table);
    for (const struct thread_group *group = groups; group < groups + BRIEF_ROWS; group++)
        print_group(report, printer,
                    !has_teams ? words_format("for its rank")
                    : group->first == group->last
                        ? words_format("%" PRIu32, group->first)
                        : words_format("%" PRIu32 "-%" PRIu32, group->first, group->last),
                    group, has_teams);
    print_group(report, printer, words_format("listening"), &groups[LISTENERS], false);
    print_group(report, printer, words_format("other"), &groups[OTHERS], false);
    printer_end(printer);
}

static void print(const struct report *report, struct printer *printer)
{
    if (printer->brief)
        print_brief(report, printer);
    else
        section_table(report, printer, &table, &report->results.threads.threads, NULL, print_row);
    hint_if(report->results.threads.threads.count == 0, printer,
            "No rank has more than one thread in the trace.");
}

const struct section section_threads = {"threads", "work, MPI, waiting and idleness on each thread",
                                        ANALYSE_THREADS, .brief = true, .print = print};
