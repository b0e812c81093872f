#include "pmpi/job/ending.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pmpi/guest/isolated.h"
#include "pmpi/job/summary_files.h"
#include "pmpi/record/bounded.h"
#include "pmpi/record/journal.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/stream.h"
#include "trace/otf2/archive_files.h"

/* The command that we suggest can be pasted into a shell, whatever the folder is called. */
static void quote_for_shell(char *quoted, size_t size, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    const char *quote = text[strspn(text, plain)] ? "'" : "";
    char *at = stpcpy(quoted, quote);
    for (; *text && at + sizeof "'\\'''" < quoted + size; text++)
        at = *text == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, text, 1);
    stpcpy(at, quote);
}

/* One sentence for the whole job, however many ranks had the problem. It is empty if none had. */
static void describe_problem(const struct team *team, uint32_t all_ranks, char *text, size_t size)
{
    int stop = journal_stop_cause(), unmapped = streams_unmapped_cause();
    uint64_t ranks[] = {stop != 0, unmapped != 0, streams_have_lost_block(), live_has_faulted(),
                        bounded_has_reached_budget() && !settings.is_summary};
    uint64_t causes[] = {stop > 0 ? stop : 0, unmapped};
    team_reduce(team, ranks, 5, TEAM_SUM);
    if (ranks[0] || ranks[1])
        team_reduce(team, causes, 2, TEAM_MAX);
    const char *bound = team->size < all_ranks ? "at least " : "";
    *text = '\0';
    if (ranks[0])
        snprintf(text, size, "recording stopped early on %s%" PRIu64 " of %u ranks (%s); ", bound,
                 ranks[0], all_ranks,
                 causes[0] ? strerror(causes[0]) : "the journal reached MPITRACE_MAX_SIZE");
    else if (ranks[2])
        snprintf(text, size,
                 "%s%" PRIu64 " of %u ranks lost some calls, since their live file was truncated "
                 "or could not be read; ",
                 bound, ranks[2], all_ranks);
    else if (ranks[1])
        snprintf(text, size,
                 "%s%" PRIu64
                 " of %u ranks buffered in memory, which a crash would have lost, since "
                 "their live file could not grow (%s); ",
                 bound, ranks[1], all_ranks, strerror(causes[1]));
    else if (ranks[3])
        snprintf(text, size,
                 "the file system refused a store to the live file of %s%" PRIu64
                 " of %u ranks (SIGBUS), and nothing was lost; ",
                 bound, ranks[3], all_ranks);
    else if (ranks[4])
        snprintf(text, size,
                 "%s%" PRIu64
                 " of %u ranks reached MPITRACE_MAX_SIZE, so a part of the run is in totals only; ",
                 bound, ranks[4], all_ranks);
}

static void pack_and_print(const struct team *team, const struct output *output,
                           const char *problem)
{
    char pack[PATH_MAX], path[PATH_MAX + 64];
    sigset_t signals;
    guest_block_write_signals(&signals);
    trace_status status = output->merge_later ? TRACE_OK : summary_files_pack(team, output, pack);
    guest_unblock_write_signals(&signals);
    if (team->member != 0)
        return;
    quote_for_shell(path, sizeof path,
                    status == TRACE_OK && !output->merge_later ? pack : output->path);
    if (status != TRACE_OK)
        guest_print("%snot packed: %s; the journals are kept; next: mpitrace-report %s", problem,
                    trace_error(), path);
    else
        guest_print("%ssummary written; next: mpitrace-report %s", problem, path);
}

static void merge_and_print(const struct team *team, const struct output *output,
                            const char *problem)
{
    char remark[TRACE_ERROR_SIZE] = "", path[PATH_MAX + 64];
    sigset_t signals;
    guest_block_write_signals(&signals);
    isolated_enter();
    trace_status status =
        output->merge_later ? TRACE_OK : isolated->merge(team, output->path, remark);
    isolated_leave();
    guest_unblock_write_signals(&signals);
    if (team->member != 0)
        return;
    quote_for_shell(path, sizeof path, output->path);
    const char *moved =
        output->attempt > 1 ? "the folder already held a trace, so a sibling was used; " : "";
    if (status != TRACE_OK)
        guest_print("%s%snot merged: %s; the journals are kept; next: mpitrace-merge %s", moved,
                    problem, remark, path);
    else if (output->merge_later)
        guest_print("%s%sjournals written; next: mpitrace-merge %s", moved, problem, path);
    else
        guest_print("%s%s%s%strace written; next: mpitrace-report %s/" ARCHIVE_ANCHOR_NAME, moved,
                    problem, remark, *remark ? "; " : "", path);
}

void ending_write_and_print(const struct team *team, const struct output *output)
{
    char problem[256];
    describe_problem(team, output->ranks, problem, sizeof problem);
    (output->is_summary ? pack_and_print : merge_and_print)(team, output, problem);
}
