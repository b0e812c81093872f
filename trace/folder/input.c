#include "trace/folder/input.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/merge.h"
#include "trace/folder/pack.h"
#include "trace/folder/publishing.h"
#include "trace/journal/journal.h"
#include "trace/otf2/archive_writer.h"

struct journal_files {
    uint64_t count, bytes;
    time_t last_live_change;
    bool are_of_nodes;
};

static struct journal_files measure_journals(const char *directory)
{
    char path[PATH_MAX];
    struct journal_files files = {0};
    DIR *folder = opendir(file_join(path, directory, JOURNAL_FOLDER));
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        uint32_t rank;
        struct stat facts;
        bool is_node = journal_parse_name(entry->d_name, NODE_SUFFIX, &rank);
        bool is_journal = is_node || journal_parse_name(entry->d_name, JOURNAL_SUFFIX, &rank);
        if ((!is_journal && !journal_parse_name(entry->d_name, JOURNAL_LIVE_SUFFIX, &rank)) ||
            fstatat(dirfd(folder), entry->d_name, &facts, 0) != 0)
            continue;
        files.are_of_nodes |= is_node;
        files.count += is_journal;
        files.bytes += is_journal ? facts.st_size : 0;
        if (!is_journal && facts.st_mtime > files.last_live_change)
            files.last_live_change = facts.st_mtime;
    }
    if (folder)
        closedir(folder);
    return files;
}

bool input_has_journals(const char *directory)
{
    return measure_journals(directory).count > 0;
}

/* Whether the job gave up detail in the folder's archive, and all its journals are still there. */
static bool has_reduced_archive(const char *directory)
{
    char path[PATH_MAX];
    struct archive_origin origin;
    struct journal first;
    return archive_read_origin(file_join(path, directory, ARCHIVE_ANCHOR_NAME), &origin) &&
           origin.state == ORIGIN_REDUCED &&
           measure_journals(directory).bytes >= origin.journal_bytes &&
           journal_identify(file_join(path, directory, JOURNAL_FOLDER), 0, &first) == TRACE_OK &&
           (first.state != JOURNAL_VALID || first.header.run == origin.run);
}

/* Whether the folder has journals, and they hold something that its archive does not. */
static bool needs_merge(const char *directory)
{
    char anchor[PATH_MAX];
    struct stat facts;
    struct archive_origin origin;
    struct journal_files files = measure_journals(directory);
    if (files.count == 0 || stat(file_join(anchor, directory, ARCHIVE_ANCHOR_NAME), &facts) != 0 ||
        !archive_read_origin(anchor, &origin))
        return files.count > 0;
    return origin.state != ORIGIN_COMPLETE &&
           (origin.state == ORIGIN_SNAPSHOT || files.bytes > origin.journal_bytes ||
            files.last_live_change > facts.st_mtime);
}

static trace_status find_anchor(const char *directory, char anchor[PATH_MAX])
{
    DIR *folder = opendir(directory);
    if (!folder)
        return trace_fail("%s: %s", directory, strerror(errno));
    size_t found = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (!suffix || strcmp(suffix, ARCHIVE_ANCHOR_SUFFIX) != 0 || entry->d_name[0] == '.')
            continue;
        file_join(anchor, directory, entry->d_name);
        found++;
        if (strcmp(entry->d_name, ARCHIVE_ANCHOR_NAME) == 0) {
            found = 1;
            break;
        }
    }
    closedir(folder);
    if (found > 1)
        return trace_fail("%s holds several OTF2 traces: name one of them", directory);
    return found ? TRACE_OK : trace_fail("%s holds neither an OTF2 trace nor journals", directory);
}

static bool is_named(const char *path, const char *name, char parent[PATH_MAX])
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    file_parent(parent, path);
    return strcmp(basename(copy), name) == 0;
}

bool input_is_run(int folder, const char *name)
{
    char path[PATH_MAX];
    struct stat facts;
    size_t length = strlen(name), suffix = strlen(PACK_SUFFIX);
    if (fstatat(folder, name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (S_ISREG(facts.st_mode))
        return length > suffix && strcmp(name + length - suffix, PACK_SUFFIX) == 0;
    return S_ISDIR(facts.st_mode) &&
           (faccessat(folder, file_join(path, name, JOURNAL_FOLDER), F_OK, 0) == 0 ||
            faccessat(folder, file_join(path, name, ARCHIVE_ANCHOR_NAME), F_OK, 0) == 0);
}

static bool is_summary(const char *path)
{
    return pack_identify(path, NULL) || measure_journals(path).are_of_nodes;
}

/* The folder of a job in summary mode becomes a pack at its end, so either name finds both. */
static bool find_other_name(const char *trace, char other[PATH_MAX])
{
    size_t length = strlen(trace), suffix = strlen(PACK_SUFFIX);
    while (length > 1 && trace[length - 1] == '/')
        length--;
    bool is_pack = length > suffix && strncmp(trace + length - suffix, PACK_SUFFIX, suffix) == 0;
    return snprintf(other, PATH_MAX, "%.*s%s", (int)(length - is_pack * suffix), trace,
                    is_pack ? "" : PACK_SUFFIX) < PATH_MAX &&
           is_summary(other);
}

/* In summary mode MPITRACE_DIR is the folder that holds the job's own. */
static size_t find_summaries(const char *directory, char found[PATH_MAX])
{
    char path[PATH_MAX];
    size_t count = 0;
    DIR *folder = opendir(directory);
    for (const struct dirent *entry; folder && count < 2 && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && input_is_run(dirfd(folder), entry->d_name) &&
            is_summary(file_join(path, directory, entry->d_name)) && count++ == 0)
            memcpy(found, path, PATH_MAX);
    if (folder)
        closedir(folder);
    return count;
}

static trace_status classify_named(const char *trace, struct input_source *source)
{
    struct stat facts;
    char parent[PATH_MAX];
    bool exists = stat(trace, &facts) == 0;
    int error = errno;
    /* People also name the anchor that a merge would make, or the folder of the journals. */
    if ((is_named(trace, exists ? JOURNAL_FOLDER : ARCHIVE_ANCHOR_NAME, parent) &&
         input_has_journals(parent)) ||
        (is_named(trace, ARCHIVE_ANCHOR_NAME, parent) && has_reduced_archive(parent)))
        trace = parent;
    else if (!exists)
        return trace_fail("%s: %s", trace, strerror(error));
    if (trace != parent && !S_ISDIR(facts.st_mode)) {
        source->kind =
            S_ISREG(facts.st_mode) && pack_identify(trace, NULL) ? INPUT_PACK : INPUT_ANCHOR;
        snprintf(source->path, PATH_MAX, "%s", trace);
        return TRACE_OK;
    }
    snprintf(source->directory, PATH_MAX, "%s", trace);
    struct journal_files files = measure_journals(trace);
    source->has_journals = files.count > 0;
    source->has_node_files = files.are_of_nodes;
    source->is_reduced = has_reduced_archive(trace);
    source->kind = source->is_reduced || needs_merge(trace) ? INPUT_JOURNALS : INPUT_ANCHOR;
    return source->kind == INPUT_ANCHOR ? find_anchor(trace, source->path) : TRACE_OK;
}

static trace_status classify(const char *trace, struct input_source *source)
{
    char other[PATH_MAX];
    if (classify_named(trace, source) == TRACE_OK)
        return TRACE_OK;
    size_t found =
        source->directory[0] ? find_summaries(trace, other) : find_other_name(trace, other);
    if (found > 1 && !source->path[0])
        return trace_fail(
            "%s holds several jobs: name one, or rank them with mpitrace-report --jobs", trace);
    if (found == 0 || source->path[0])
        return TRACE_FAILED;
    *source = (struct input_source){0};
    return classify_named(other, source);
}

trace_status input_classify(const char *trace, const struct team *team, struct input_source *source)
{
    *source = (struct input_source){0};
    TRACE_TRY(team_agree(team, team->member == 0 ? classify(trace, source) : TRACE_OK));
    if (team->size > 1)
        team->broadcast(team, 0, source, sizeof *source);
    return TRACE_OK;
}

static trace_status merge_journals(const char *directory, bool stays_as_it_is,
                                   const struct merge_driver *driver, struct merge_result *result)
{
    struct merge_request request = {.directory = directory,
                                    .placement =
                                        stays_as_it_is ? MERGE_TEMPORARY : MERGE_SNAPSHOT_APART};
    trace_status status = merge_folder(&request, driver, result);
    if (status != TRACE_OK && result->write_failed && !result->is_temporary && !stays_as_it_is &&
        !result->lacks_lines) {
        if (driver->note)
            driver->note("%s; merging into a temporary folder instead", trace_error());
        request.placement = MERGE_TEMPORARY;
        status = merge_folder(&request, driver, result);
    }
    if (status == TRACE_OK && result->running_ranks && driver->note)
        driver->note("the job is still running, so this is a snapshot");
    return status;
}

/* The job's own archive is better than none. */
static trace_status merge_again(const char *directory, bool stays_as_it_is,
                                const struct merge_driver *driver, struct merge_result *result)
{
    if (driver->note)
        driver->note(
            "the job gave up some detail to save memory, so its journals are merged again");
    if (merge_journals(directory, stays_as_it_is, driver, result) == TRACE_OK)
        return TRACE_OK;
    if (driver->note)
        driver->note("%s; reading the job's trace, with less detail", trace_error());
    *result = (struct merge_result){0};
    snprintf(result->folder, PATH_MAX, "%s", directory);
    return TRACE_OK;
}

static trace_status merge_pack(const char *pack, const struct merge_driver *driver,
                               struct merge_result *result)
{
    const struct team *team = driver->team;
    char folder[PATH_MAX] = "";
    TRACE_TRY(team_agree(
        team, team->member == 0 ? folder_make_temporary(team->may_span_hosts ? pack : NULL, folder)
                                : TRACE_OK));
    if (team->size > 1)
        team->broadcast(team, 0, folder, sizeof folder);
    folder_share(team, folder);
    trace_status status = merge_pack_into(pack, folder, false, driver, result);
    result->is_temporary = true;
    if (status != TRACE_OK)
        folder_remove_temporary(team, folder);
    return status;
}

trace_status input_resolve(const char *trace, const struct merge_driver *driver,
                           struct trace_input *input)
{
    struct merge_driver own = *driver;
    if (own.team->member != 0)
        own.note = NULL;
    struct input_source source;
    struct merge_result result = {0};
    *input = (struct trace_input){0};
    TRACE_TRY(input_classify(trace, own.team, &source));
    bool stays_as_it_is = driver->only_reads || source.has_node_files;
    if (source.kind != INPUT_ANCHOR) {
        TRACE_TRY(source.kind == INPUT_PACK ? merge_pack(source.path, &own, &result)
                  : source.is_reduced
                      ? merge_again(source.directory, stays_as_it_is, &own, &result)
                      : merge_journals(source.directory, stays_as_it_is, &own, &result));
        file_join(source.path, result.folder, ARCHIVE_ANCHOR_NAME);
    }
    input->anchor = strdup(source.path);
    input->temporary = result.is_temporary ? strdup(result.folder) : NULL;
    bool copied = input->anchor && (input->temporary || !result.is_temporary);
    trace_status status = team_agree(own.team, copied ? TRACE_OK : trace_no_memory());
    if (status != TRACE_OK)
        input_release(own.team, input);
    return status;
}

void input_release(const struct team *team, struct trace_input *input)
{
    team_agree(team, TRACE_OK); /* waits until all have finished reading */
    if (input->temporary)
        folder_remove_temporary(team, input->temporary);
    free(input->anchor);
    free(input->temporary);
    *input = (struct trace_input){0};
}
