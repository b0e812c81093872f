#include "trace/folder/syncing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/otf2/archive_files.h"
#include "trace/otf2/format.h"

static trace_status sync_path(const char *path)
{
    return file_sync(path) ? TRACE_OK
                           : trace_fail("cannot sync %s to the disk: %s", path, strerror(errno));
}

trace_status sync_folder(const char *folder)
{
    return access(folder, R_OK) != 0 && errno == EACCES ? TRACE_OK : sync_path(folder);
}

typedef trace_status file_step(const char *path);

/* Only a hint. Syncs that find their data on its way share the file system's commits. */
static trace_status start_writing(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
        close(file);
    }
    return TRACE_OK;
}

static trace_status check_and_start_writing(const char *path)
{
    static const uint8_t end_marks[] = {END_OF_FILE, END_OF_BUFFER};
    uint8_t end[sizeof end_marks];
    struct opened_file file;
    TRACE_TRY(file_open_regular(path, &file));
    bool is_whole =
        file.size >= sizeof end &&
        file_read_at(file.descriptor, end, sizeof end, file.size - sizeof end) == sizeof end &&
        memcmp(end, end_marks, sizeof end) == 0;
    close(file.descriptor);
    return is_whole ? start_writing(path) : trace_fail("%s is cut short", path);
}

static trace_status for_location(const char *folder, uint64_t location, file_step *step)
{
    static const char *const suffixes[] = {ARCHIVE_EVENTS_SUFFIX, ARCHIVE_DEFINITIONS_SUFFIX};
    char name[48], path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        snprintf(name, sizeof name, ARCHIVE_STEM "/%" PRIu64 "%s", location, suffixes[i]);
        TRACE_TRY(step(file_join(path, folder, name)));
    }
    return TRACE_OK;
}

static trace_status for_own_locations(const struct run_survey *survey, const char *folder,
                                      file_step *step)
{
    for (size_t i = 0; i < survey->own.count; i++) {
        const struct recorded_rank *rank = &survey->own.items[i];
        for (size_t thread = 0; thread < rank->threads.count; thread++)
            TRACE_TRY(for_location(folder, rank->threads.items[thread].location, step));
        if (rank->resources.events)
            TRACE_TRY(for_location(folder, rank->resources.location, step));
    }
    return TRACE_OK;
}

/* The entries of the locations' folder, the global definitions and the anchor. */
static trace_status sync_shared_parts(const char *folder)
{
    char stem[PATH_MAX], path[PATH_MAX];
    file_join(stem, folder, ARCHIVE_STEM);
    for (enum archive_entry entry = 0; entry < ARCHIVE_ENTRIES; entry++)
        TRACE_TRY(sync_path(archive_entry_path(path, stem, entry)));
    return TRACE_OK;
}

trace_status sync_new_archive(const struct run_survey *survey, const char *folder)
{
    for_own_locations(survey, folder, start_writing);
    trace_status status = for_own_locations(survey, folder, sync_path);
    if (status == TRACE_OK && survey->team->member == 0)
        status = sync_shared_parts(folder);
    return team_agree(survey->team, status);
}

/* Locations are numbered from 0, so the highest number that has a file tells which must be there.
 */
static uint64_t count_locations(const char *folder, uint64_t at_least)
{
    char path[PATH_MAX];
    uint64_t count = at_least;
    uint32_t number;
    DIR *entries = opendir(file_join(path, folder, ARCHIVE_STEM));
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (journal_parse_name(entry->d_name, ARCHIVE_EVENTS_SUFFIX, &number) && number >= count)
            count = number + (uint64_t)1;
    if (entries)
        closedir(entries);
    return count;
}

trace_status sync_earlier_archive(const struct run_survey *survey, const char *folder)
{
    char path[PATH_MAX];
    uint64_t count = count_locations(folder, survey->ranks);
    trace_status status =
        check_and_start_writing(file_join(path, folder, ARCHIVE_STEM ARCHIVE_DEFINITIONS_SUFFIX));
    for (uint64_t location = 0; location < count && status == TRACE_OK; location++)
        status = for_location(folder, location, check_and_start_writing);
    if (status != TRACE_OK)
        return trace_fail("the trace of an earlier merge is damaged: %s", trace_error());
    for (uint64_t location = 0; location < count; location++)
        TRACE_TRY(for_location(folder, location, sync_path));
    return sync_shared_parts(folder);
}
