#include "trace/otf2/archive_files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "trace/base/files.h"

const char *archive_entry_path(char path[PATH_MAX], const char *stem, enum archive_entry entry)
{
    static const char *const suffixes[ARCHIVE_ENTRIES] = {"", ARCHIVE_DEFINITIONS_SUFFIX,
                                                          ARCHIVE_ANCHOR_SUFFIX};
    if (!*stem || snprintf(path, PATH_MAX, "%s%s", stem, suffixes[entry]) >= PATH_MAX)
        path[0] = '\0';
    return path;
}

bool archive_entry_exists(const char *folder, enum archive_entry entry)
{
    char stem[PATH_MAX], path[PATH_MAX];
    struct stat facts;
    return lstat(archive_entry_path(path, file_join(stem, folder, ARCHIVE_STEM), entry), &facts) ==
           0;
}

static void remove_entries_before(const char *stem, enum archive_entry end)
{
    char path[PATH_MAX];
    while (end > 0)
        file_remove_tree(archive_entry_path(path, stem, --end));
}

trace_status archive_move(const char *from, const char *to)
{
    char old_path[PATH_MAX], new_path[PATH_MAX];
    for (enum archive_entry entry = 0; entry < ARCHIVE_ENTRIES; entry++) {
        if (rename(archive_entry_path(old_path, from, entry),
                   archive_entry_path(new_path, to, entry))) {
            trace_status status = trace_fail("cannot write %s: %s", new_path, strerror(errno));
            remove_entries_before(to, entry);
            return status;
        }
    }
    return TRACE_OK;
}

void archive_remove(const char *stem)
{
    remove_entries_before(stem, ARCHIVE_ENTRIES);
}
