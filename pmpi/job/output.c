#include "pmpi/job/output.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pmpi/guest/isolated.h"
#include "pmpi/job/provenance.h"
#include "pmpi/job/summary_files.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/journal.h"
#include "pmpi/record/settings.h"
#include "trace/base/files.h"
#include "trace/base/map.h"
#include "trace/otf2/archive_files.h"

enum { MOST_ATTEMPTS = 100000 };

struct tm output_local_time(void)
{
    time_t now = time(NULL);
    struct tm local;
    /* The program's libc would keep this time zone, even if the program then sets TZ. */
    isolated_enter();
    isolated->local_time(&now, &local);
    isolated_leave();
    return local;
}

void output_name(char name[NAME_MAX], const char *prefix, const struct tm *date)
{
    char when[72];
    if (!provenance_slurm_step(when, sizeof when))
        snprintf(when, sizeof when, "%d%02d%02d-%02d%02d%02d", 1900 + date->tm_year,
                 1 + date->tm_mon, date->tm_mday, date->tm_hour, date->tm_min, date->tm_sec);
    snprintf(name, NAME_MAX, "%.40s-%.100s-%s", prefix, program_invocation_short_name, when);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
}

trace_status output_resolve(const char *wanted, char base[PATH_MAX])
{
    char current[PATH_MAX] = "";
    if (*wanted != '/' && !getcwd(current, sizeof current))
        return trace_fail("cannot tell the current folder: %s", strerror(errno));
    int length = snprintf(base, PATH_MAX, "%s%s%s", current, *current ? "/" : "", wanted);
    if (length >= PATH_MAX - OUTPUT_ROOM_FOR_NAMES)
        return trace_fail("the path in MPITRACE_DIR is too long");
    /* A number such as "-2" may be appended, which must not follow "out/" or ".". */
    char resolved[PATH_MAX];
    if (realpath(base, resolved) && strlen(resolved) < PATH_MAX - OUTPUT_ROOM_FOR_NAMES)
        length = snprintf(base, PATH_MAX, "%s", resolved);
    while (length > 1 && base[length - 1] == '/')
        base[--length] = '\0';
    return TRACE_OK;
}

static trace_status choose_base(char *base)
{
    char name[NAME_MAX];
    if (settings.directory)
        return output_resolve(settings.directory, base);
    struct tm date = output_local_time();
    output_name(name, "mpitrace", &date);
    return output_resolve(name, base);
}

int output_make_folders(const char *folder)
{
    char path[PATH_MAX];
    if (mkdir(folder, 0777) == 0)
        return 0;
    if (errno != ENOENT)
        return errno;
    snprintf(path, sizeof path, "%s", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(path, F_OK) != 0 && mkdir(path, 0777) != 0 && errno != EEXIST)
            return errno;
    }
    return mkdir(path, 0777) == 0 ? 0 : errno;
}

static int make_journal_folder(const char *folder)
{
    char path[PATH_MAX];
    return output_make_folders(file_join(path, folder, JOURNAL_FOLDER));
}

trace_status output_fail_on_rank(const struct journal_header *header, const struct output *output,
                                 int error)
{
    return trace_fail("rank %u on %s cannot write to %s: %s; set MPITRACE_DIR to another folder",
                      header->rank, header->host, output->path, strerror(error));
}

static bool holds_archive(const char *folder)
{
    return archive_entry_exists(folder, ARCHIVE_ANCHOR) ||
           archive_entry_exists(folder, ARCHIVE_DEFINITIONS) ||
           archive_entry_exists(folder, ARCHIVE_LOCATIONS);
}

static void remove_journal_folder(const char *folder)
{
    char path[PATH_MAX];
    rmdir(file_join(path, folder, JOURNAL_FOLDER));
}

/*
 * The run that creates the journal folder owns the output folder. A finishing run has its archive
 * before it removes its journals, so the archive is looked for again afterwards.
 */
static trace_status create_next_free(const char *base, struct output *output)
{
    while (++output->attempt < MOST_ATTEMPTS) {
        char number[16] = "";
        if (output->attempt > 1)
            snprintf(number, sizeof number, "-%u", output->attempt);
        snprintf(output->path, sizeof output->path, "%.*s%s", PATH_MAX - OUTPUT_ROOM_FOR_NAMES,
                 base, number);
        int error = holds_archive(output->path) ? EEXIST : make_journal_folder(output->path);
        if (!error && !holds_archive(output->path))
            return TRACE_OK;
        if (!error)
            remove_journal_folder(output->path);
        else if (error != EEXIST)
            return trace_fail("cannot write to %s: %s; set MPITRACE_DIR to another folder",
                              output->path, strerror(error));
    }
    return trace_fail("%s and its numbered siblings all hold traces", base);
}

/* In a node-local folder, this rank may be the first, or may find an older run. */
static int create_journal(const struct output *output, struct journal_header *header)
{
    header->run = output->run;
    struct rank_place place = {.directory = output->path, .rank = header->rank};
    int error = journal_create(&place, header);
    if (error != ENOENT)
        return error;
    error = holds_archive(output->path) ? EEXIST : make_journal_folder(output->path);
    return error && error != EEXIST      ? error
           : holds_archive(output->path) ? EEXIST
                                         : journal_create(&place, header);
}

trace_status output_create(const struct team *team, struct journal_header *header,
                           struct output *output)
{
    char base[PATH_MAX] = "";
    output->run = hash_combine(hash_combine(header->clock_domain, getpid()),
                               clock_nanoseconds(CLOCK_REALTIME));
    output->ranks = team->size;
    output->merge_later = settings.merge_later;
    uint64_t is_summary = team->member == 0 && settings.is_summary;
    team_reduce(team, &is_summary, 1, TEAM_MAX);
    output->is_summary = is_summary;
    if (is_summary)
        return summary_files_create(team, header, output);
    TRACE_TRY(team_agree(team, team->member == 0 ? choose_base(base) : TRACE_OK));
    for (;;) {
        TRACE_TRY(team_agree(team, team->member == 0 ? create_next_free(base, output) : TRACE_OK));
        if (team->size > 1)
            team->broadcast(team, 0, output, sizeof *output);
        TRACE_TRY(team_agree(team, TRACE_OK));
        int error = create_journal(output, header);
        uint64_t worst = error == EEXIST ? 1 : error ? 2 : 0;
        team_reduce(team, &worst, 1, TEAM_MAX);
        if (worst == 0 && team_agree(team, TRACE_OK) == TRACE_OK)
            return TRACE_OK;
        journal_discard();
        trace_status status = team_agree(team, !error || error == EEXIST
                                                   ? TRACE_OK
                                                   : output_fail_on_rank(header, output, error));
        remove_journal_folder(output->path); /* fails unless it is empty */
        TRACE_TRY(status);
    }
}

/* Of two ranks that meet at a node of a binomial tree, the first leaves a folder for the second. */
bool output_is_last_to_finish(const struct output *output, uint32_t rank)
{
    for (uint64_t step = 1; step < output->ranks; step *= 2) {
        uint64_t upper_half = rank / (2 * step) * 2 * step + step;
        char path[PATH_MAX + OUTPUT_ROOM_FOR_NAMES];
        snprintf(path, sizeof path, "%s/" JOURNAL_FOLDER "/.finished-%u", output->path,
                 (unsigned)upper_half);
        if (upper_half < output->ranks && (mkdir(path, 0777) == 0 || rmdir(path) != 0))
            return false;
    }
    return true;
}
