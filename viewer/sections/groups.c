/* The groups of ranks that have different roles, each with its efficiencies. */
#include "trace/analysis/balance.h"
#include "trace/diagnosis/group_names.h"
#include "viewer/sections/section.h"

enum { BRIEF_ROWS = 6 };

static const struct table table = {
    "groups", "Group", .brief_rows = BRIEF_ROWS,
    TABLE_COLUMNS(
        {"name", "", COLUMN_TEXT}, {"role", "role", COLUMN_TEXT}, {"ranks", "ranks", COLUMN_RANKS},
        {"size", NULL, COLUMN_COUNT}, {"executable", NULL, COLUMN_TEXT},
        {"found_by", NULL, COLUMN_TEXT}, {"parallel", "parallel", COLUMN_FRACTION},
        {"load_balance", "load balance", COLUMN_FRACTION},
        {"communication", "communication", COLUMN_FRACTION},
        {"serialization", NULL, COLUMN_FRACTION}, {"transfer", NULL, COLUMN_FRACTION},
        {"compute_seconds", NULL, COLUMN_SECONDS}, {"mpi_seconds", NULL, COLUMN_SECONDS},
        {"wait_seconds", NULL, COLUMN_SECONDS}, {"most_compute_seconds", NULL, COLUMN_SECONDS},
        {"most_rank", NULL, COLUMN_ID}, {NULL, BAR_LEGEND, COLUMN_BAR})};

static const char *const role_names[] = {
    [ROLE_ALL] = "all",       [ROLE_PROGRAM] = "program", [ROLE_MEMBER] = "member",
    [ROLE_WORKER] = "worker", [ROLE_MANAGER] = "manager", [ROLE_SERVER] = "server"};

static const char *const basis_names[] = {[BASIS_EXECUTABLE] = "executable",
                                          [BASIS_COMMUNICATOR] = "communicator",
                                          [BASIS_MESSAGES] = "messages"};

static struct efficiency efficiency_of(const struct results *results, const struct group_row *row)
{
    struct rank_spread compute = row->judged_compute;
    struct efficiency efficiency =
        balance_efficiency(compute.sum, compute.most, row->size,
                           isnan(results->efficiency.parallel) ? 0 : results->judged_ticks);
    efficiency.transfer = results->efficiency.transfer;
    efficiency.serialization = efficiency.communication / efficiency.transfer;
    return efficiency;
}

static void print_row(const struct report *report, struct printer *printer, const void *item)
{
    const struct group_row *row = item;
    const struct results *results = &report->results;
    const text_array *paths = &results->groups.programs.paths;
    struct efficiency efficiency = efficiency_of(results, row);
    printer_row(
        printer, value_text(group_name(results, row).text), value_text(role_names[row->role]),
        value_ranks(results->groups.members + row->first, row->size), value_integer(row->size),
        value_text(paths->count ? paths->items[row->program] : NULL),
        value_text(basis_names[row->basis]), value_real(efficiency.parallel),
        value_real(efficiency.load_balance), value_real(efficiency.communication),
        value_real(efficiency.serialization), value_real(efficiency.transfer),
        value_ticks(report, row->compute), value_mpi_ticks(report, row->mpi),
        value_mpi_ticks(report, row->wait), value_ticks(report, row->judged_compute.most),
        value_integer(row->judged_compute.most_rank),
        value_time_bar(row->compute, row->mpi, row->wait,
                       (double)results->recorded_ticks * row->size));
}

static void print(const struct report *report, struct printer *printer)
{
    if (printer->brief && (report->results.groups.rows.count < 2 || report->findings.stalled))
        return;
    section_table(report, printer, &table, &report->results.groups.rows, NULL, print_row);
}

const struct section section_groups = {"groups",
                                       "ranks with different roles, and their efficiencies",
                                       ANALYSE_GROUPS, .brief = true, .print = print};
