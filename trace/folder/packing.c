/* The half of merge.h that concerns packs: makes packs of runs, and archives of packs. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/folder/merge.h"
#include "trace/folder/pack.h"
#include "trace/folder/publishing.h"
#include "trace/folder/syncing.h"
#include "trace/merge/definitions/sites.h"
#include "trace/merge/merger.h"
#include "trace/otf2/archive_writer.h"

static trace_status pack_whole(struct pack_writer *writer, const struct journal *journal,
                               bool is_live)
{
    uint64_t offset = 0;
    for (bool is_last = false; !is_last;)
        TRACE_TRY(pack_add_journal_piece(writer, journal, is_live, &offset, &is_last));
    return TRACE_OK;
}

/* A journal that makes no sense is not open, and is packed all the same. */
static trace_status pack_rank(struct recorded_rank *rank, void *writer)
{
    struct journal *journal = &rank->journal;
    if (journal->state == JOURNAL_ABSENT || rank->foreign)
        return TRACE_OK;
    TRACE_TRY(sites_collect(&rank->defs, journal, false));
    if (journal->file.descriptor < 0)
        TRACE_TRY(journal_file_open(&journal->file, journal->folder, rank->number, JOURNAL_SUFFIX));
    if (journal->has_live_file && journal->live_file.descriptor < 0)
        TRACE_TRY(journal_file_open(&journal->live_file, journal->folder, rank->number,
                                    JOURNAL_LIVE_SUFFIX));
    TRACE_TRY(pack_whole(writer, journal, false));
    return journal->has_live_file ? pack_whole(writer, journal, true) : TRACE_OK;
}

static trace_status pack_journals(struct merger *merger, struct pack_writer *writer)
{
    struct run_survey *survey = &merger->survey;
    TRACE_TRY(survey_for_each_rank(survey, survey->threads, "packing", pack_rank, writer));
    TRACE_TRY(source_lines_resolve(&merger->lines, &merger->unified, &merger->survey.budget));
    return pack_add_source_lines(writer, &merger->lines);
}

struct archive_packing {
    struct pack_writer *writer;
    const char *directory;
    const struct merge_driver *driver;
    struct pool names;
    atomic_size_t done;
};

static trace_status pack_archive_file(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct archive_packing *files = context;
    TRACE_TRY(pack_add_file(files->writer, files->directory, pool_text(&files->names, index)));
    if (files->driver->progress)
        files->driver->progress("packing", ++files->done, files->names.list.count);
    return TRACE_OK;
}

static trace_status pack_archive(const char *directory, const struct merge_driver *driver,
                                 struct pack_writer *writer)
{
    struct archive_packing files = {.writer = writer, .directory = directory, .driver = driver};
    char path[PATH_MAX];
    uint32_t number;
    DIR *folder = opendir(file_join(path, directory, ARCHIVE_STEM));
    if (!folder)
        return trace_fail("cannot read %s: %s", path, strerror(errno));
    trace_status status = TRACE_OK;
    for (const struct dirent *entry; status == TRACE_OK && (entry = readdir(folder));)
        if (journal_parse_name(entry->d_name, ARCHIVE_EVENTS_SUFFIX, &number) ||
            journal_parse_name(entry->d_name, ARCHIVE_DEFINITIONS_SUFFIX, &number))
            status = pool_intern_text(&files.names, file_join(path, ARCHIVE_STEM, entry->d_name),
                                      &number);
    closedir(folder);
    if (status == TRACE_OK)
        status = workers_run(driver->threads, files.names.list.count, pack_archive_file, &files);
    pool_free(&files.names);
    TRACE_TRY(status);
    TRACE_TRY(pack_add_file(writer, directory, ARCHIVE_STEM ARCHIVE_DEFINITIONS_SUFFIX));
    return pack_add_file(writer, directory, ARCHIVE_ANCHOR_NAME);
}

/* `merger` is NULL for an archive. */
static trace_status write_pieces(const struct input_source *source, struct merger *merger,
                                 struct pack_origin origin, struct pack_target target,
                                 const struct merge_driver *driver, uint64_t *bytes)
{
    struct pack_writer writer;
    TRACE_TRY(pack_start(&writer, target.descriptor, target.path, origin));
    TRACE_TRY(merger ? pack_journals(merger, &writer)
                     : pack_archive(source->directory, driver, &writer));
    TRACE_TRY(pack_finish(&writer));
    *bytes = writer.size;
    return TRACE_OK;
}

/* What a store keeps from other users stays so. */
static mode_t choose_mode(const struct input_source *source)
{
    char path[PATH_MAX];
    struct stat facts;
    file_join(path, source->directory, JOURNAL_FOLDER "/0" NODE_SUFFIX);
    return stat(path, &facts) == 0 ? facts.st_mode & DEFFILEMODE : DEFFILEMODE;
}

/* A file gets its name only when the pack is whole. */
static trace_status write_pack(const struct input_source *source, struct merger *merger,
                               struct pack_origin origin, struct pack_target target,
                               const struct merge_driver *driver, uint64_t *bytes)
{
    if (target.descriptor >= 0)
        return write_pieces(source, merger, origin, target, driver, bytes);
    const char *pack = target.path;
    char folder[PATH_MAX];
    struct pack_origin other;
    if (access(pack, F_OK) == 0 && (!pack_identify(pack, &other) || other.run != origin.run))
        return trace_fail("%s is in the way, and is not this run's", pack);
    struct staging staged;
    int file = staging_create_file(&staged, pack, choose_mode(source));
    if (file < 0)
        return trace_fail("cannot write %s: %s", pack, strerror(errno));
    trace_status status =
        write_pieces(source, merger, origin, (struct pack_target){pack, file}, driver, bytes);
    /* The user may delete the run's folder next, so the pack and its name must be on the disk. */
    if (status == TRACE_OK && !file_sync_descriptor(file))
        status = trace_fail("cannot sync %s to the disk: %s", pack, strerror(errno));
    bool closed = close(file) == 0;
    if (status == TRACE_OK && (!closed || !staging_publish(&staged, pack)))
        status = trace_fail("cannot write %s: %s", pack, strerror(errno));
    if (status == TRACE_OK)
        status = sync_folder(file_parent(folder, pack));
    staging_discard(&staged);
    return status;
}

trace_status merge_make_pack(const struct input_source *source, struct pack_target pack,
                             const struct merge_driver *driver, struct merge_packed *packed)
{
    char anchor[PATH_MAX];
    struct archive_origin origin;
    struct merger merger;
    const struct run_survey *survey = &merger.survey;
    bool is_merged =
        archive_read_origin(file_join(anchor, source->directory, ARCHIVE_ANCHOR_NAME), &origin);
    packed->from_archive = !source->has_journals;
    trace_status status = TRACE_OK;
    if (source->has_journals) {
        status = merger_open(&merger, source->directory, JOURNALS_IN_FOLDER, driver);
        if (status == TRACE_OK && survey->totals.running)
            status = trace_fail("the job in %s is still running: pack it when it has ended",
                                source->directory);
        /* Some journals have been removed since the merge. */
        packed->from_archive = is_merged && origin.run == survey->id &&
                               origin.journal_bytes > survey->totals.journal_bytes;
        if (status == TRACE_OK && !packed->from_archive)
            status =
                write_pack(source, &merger,
                           (struct pack_origin){survey->id, unified_start_time(&merger.unified)},
                           pack, driver, &packed->bytes);
        merger_close(&merger);
    }
    if (status != TRACE_OK || !packed->from_archive)
        return status;
    if (!is_merged)
        return trace_fail("%s was not written by mpitrace, so it cannot be packed", source->path);
    return write_pack(source, NULL, (struct pack_origin){origin.run, origin.start_time}, pack,
                      driver, &packed->bytes);
}

/* Extracts into a work folder, so that an interrupted or damaged pack leaves nothing half done. */
static trace_status extract_under_lock(const char *pack, struct locked_folder *folder,
                                       const struct merge_driver *driver, uint64_t *has_journals)
{
    char from[PATH_MAX], to[PATH_MAX];
    if (archive_entry_exists(folder->path, ARCHIVE_ANCHOR) ||
        access(file_join(to, folder->path, JOURNAL_FOLDER), F_OK) == 0)
        return trace_fail("%s holds a run already: name another folder with -o", folder->path);
    TRACE_TRY(folder_prepare(folder));
    TRACE_TRY(pack_extract(pack, folder->work.path, driver->threads, driver->progress));
    *has_journals = access(file_join(from, folder->work.path, JOURNAL_FOLDER), F_OK) == 0;
    if (!*has_journals)
        return access(file_join(from, folder->work.path, ARCHIVE_ANCHOR_NAME), F_OK) == 0
                   ? folder_publish(folder)
                   : trace_fail("the pack %s holds no run", pack);
    /* Without their archive, the journals would only be in the way of the next attempt. */
    leftovers_begin_step();
    bool moved = rename(from, to) == 0;
    if (moved)
        leftovers_add(to, LEFTOVER_FINISHED);
    leftovers_end_step();
    return moved ? TRACE_OK : trace_fail("cannot write %s: %s", to, strerror(errno));
}

static trace_status extract(const char *pack, const char *output, const struct merge_driver *driver,
                            uint64_t *has_journals)
{
    struct pack_origin origin = {0};
    struct locked_folder folder;
    pack_identify(pack, &origin);
    bool is_new = leftovers_make_folder(output) == 0;
    if (!is_new && errno != EEXIST)
        return trace_fail("cannot make %s: %s", output, strerror(errno));
    trace_status status = folder_lock(&folder, output, origin.run, true, driver->note);
    if (status == TRACE_OK)
        status = extract_under_lock(pack, &folder, driver, has_journals);
    folder_unlock(&folder);
    if (status != TRACE_OK && is_new)
        rmdir(output);
    return status;
}

trace_status merge_pack_into(const char *pack, const char *output, bool keep_journals,
                             const struct merge_driver *driver, struct merge_result *result)
{
    const struct team *team = driver->team;
    char journals[PATH_MAX];
    uint64_t has_journals = false;
    *result = (struct merge_result){0};
    snprintf(result->folder, PATH_MAX, "%s", output);
    TRACE_TRY(team_agree(team, team->member == 0 ? extract(pack, output, driver, &has_journals)
                                                 : TRACE_OK));
    team_reduce(team, &has_journals, 1, TEAM_MAX);
    if (!has_journals)
        return TRACE_OK;
    struct merge_request request = {
        .directory = output, .keep_journals = keep_journals, .journals_are_copies = true};
    trace_status status = merge_folder(&request, driver, result);
    leftovers_forget(file_join(journals, output, JOURNAL_FOLDER));
    return status;
}
