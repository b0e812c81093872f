#include "trace/otf2/archive_files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/files.h"

const char *archive_part_path(char path[PATH_MAX], const char *stem, enum archive_part part)
{
    static const char *const suffixes[ARCHIVE_PARTS] = {"", ARCHIVE_DEFINITIONS_SUFFIX,
                                                        ARCHIVE_ANCHOR_SUFFIX};
    if (!*stem || snprintf(path, PATH_MAX, "%s%s", stem, suffixes[part]) >= PATH_MAX)
        path[0] = '\0';
    return path;
}

static void remove_parts_before(const char *stem, enum archive_part end)
{
    char path[PATH_MAX];
    while (end > 0)
        file_remove_tree(archive_part_path(path, stem, --end));
}

trace_status archive_move(const char *from, const char *to)
{
    char old_path[PATH_MAX], new_path[PATH_MAX];
    for (enum archive_part part = 0; part < ARCHIVE_PARTS; part++) {
        if (rename(archive_part_path(old_path, from, part),
                   archive_part_path(new_path, to, part))) {
            trace_status status = trace_fail("cannot write %s: %s", new_path, strerror(errno));
            remove_parts_before(to, part);
            return status;
        }
    }
    return TRACE_OK;
}

void archive_remove(const char *stem)
{
    remove_parts_before(stem, ARCHIVE_PARTS);
}
