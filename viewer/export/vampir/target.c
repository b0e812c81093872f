#include "viewer/export/vampir/target.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/otf2/archive_files.h"
#include "trace/otf2/archive_writer.h"
#include "viewer/cli/output.h"
#include "viewer/export/vampir/tar.h"

/* Leaves room for the names of the archive's files. */
enum { LONGEST_NAME = PATH_MAX - 128 };

struct target {
    enum { AS_FOLDER, AS_ANCHOR, AS_TAR } form;
    char stem[LONGEST_NAME]; /* the name without its extension */
    struct staging staged;
    struct output tar;
    struct archive_writer archive;
};

static trace_status cannot_write(const char *path)
{
    return trace_fail("cannot write %s: %s", path, strerror(errno));
}

static trace_status check_unused(const char *path, bool may_be_empty_folder)
{
    struct stat found;
    if (lstat(path, &found) != 0)
        return errno == ENOENT ? destination_check_place(path) : cannot_write(path);
    DIR *folder = may_be_empty_folder && S_ISDIR(found.st_mode) ? opendir(path) : NULL;
    bool unused = folder;
    for (const struct dirent *entry; unused && (entry = readdir(folder));)
        unused = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    if (folder)
        closedir(folder);
    return unused ? destination_check_place(path)
                  : trace_fail("%s exists, and a cut replaces nothing: name another output with -o",
                               path);
}

static trace_status check_name(const struct target *target)
{
    char path[PATH_MAX];
    if (target->form == AS_FOLDER)
        return check_unused(target->stem, true);
    for (enum archive_entry entry = ARCHIVE_ENTRIES; target->form == AS_ANCHOR && entry-- > 0;)
        TRACE_TRY(check_unused(archive_entry_path(path, target->stem, entry), false));
    return TRACE_OK;
}

static trace_status choose_name(struct target *target, const char *name)
{
    size_t length = strlen(name);
    if (length >= LONGEST_NAME)
        return trace_fail("the name of the output is too long");
    target->form = path_ends_in(name, ".gz")     ? AS_TAR
                   : path_ends_in(name, ".otf2") ? AS_ANCHOR
                                                 : AS_FOLDER;
    while (length > 1 && name[length - 1] == '/')
        length--;
    if (target->form == AS_TAR)
        length = path_stem(name, path_stem(name, length, ".gz"), ".tar");
    if (target->form != AS_FOLDER)
        length = path_stem(name, length, ".otf2");
    memcpy(target->stem, name, length);
    TRACE_TRY(check_name(target));
    return target->form == AS_TAR ? output_open(&target->tar, name) : TRACE_OK;
}

trace_status target_open(const char *name, struct target **opened)
{
    struct target *target = *opened = calloc(1, sizeof *target);
    if (!target)
        return trace_no_memory();
    TRACE_TRY(choose_name(target, name));
    if (!staging_create_folder(&target->staged, target->stem))
        return cannot_write(name);
    return archive_create(&target->archive, &team_alone, target->staged.path);
}

struct archive_writer *target_archive(struct target *target)
{
    return &target->archive;
}

trace_status target_begin_part(const struct target *target, OTF2_Archive **part)
{
    OTF2_ErrorCode code;
    *part = archive_begin_part(&target->archive, &code);
    ARCHIVE_WRITE(code, OTF2_Archive_OpenEvtFiles(*part));
    ARCHIVE_WRITE(code, OTF2_Archive_OpenDefFiles(*part));
    return archive_check(code);
}

trace_status target_end_part(OTF2_Archive *part, trace_status status)
{
    if (status == TRACE_OK)
        return archive_end(part, OTF2_SUCCESS);
    char cause[TRACE_ERROR_SIZE];
    snprintf(cause, sizeof cause, "%s", trace_error());
    archive_end(part, OTF2_ERROR_INTERRUPTED_BY_CALLBACK);
    trace_set_error("%s", cause);
    return status;
}

static trace_status publish(struct target *target)
{
    char stem[PATH_MAX];
    TRACE_TRY(check_name(target));
    if (target->form == AS_TAR)
        return tar_write(target->staged.path, basename(target->stem), target->tar.stream);
    if (target->form == AS_FOLDER)
        return staging_publish(&target->staged, target->stem) ? TRACE_OK
                                                              : cannot_write(target->stem);
    leftovers_begin_step();
    trace_status status =
        archive_move(file_join(stem, target->staged.path, ARCHIVE_STEM), target->stem);
    leftovers_end_step();
    return status;
}

trace_status target_close(struct target *target, trace_status status)
{
    if (!target)
        return status;
    if (target->archive.team)
        status = archive_finish(&target->archive, status);
    if (status == TRACE_OK)
        status = publish(target);
    staging_discard(&target->staged);
    status = output_close(&target->tar, status);
    free(target);
    return status;
}
