#include "pmpi/job/summary_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pmpi/guest/isolated.h"
#include "pmpi/job/provenance.h"
#include "pmpi/record/clock.h"
#include "pmpi/record/journal.h"
#include "pmpi/record/settings.h"
#include "trace/base/files.h"

#define PACK_IN_PROGRESS "packing"

/* Numbered names can all be taken in advance, so random ones follow. */
enum { NUMBERED_ATTEMPTS = 9, MOST_ATTEMPTS = 20 };

static const char *name_attempt(char path[PATH_MAX], const char *base, unsigned attempt,
                                const char *suffix)
{
    char number[24] = "";
    uint64_t random = clock_nanoseconds(CLOCK_MONOTONIC);
    if (attempt > NUMBERED_ATTEMPTS) {
        (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
        snprintf(number, sizeof number, "-%016" PRIx64, random);
    } else if (attempt > 1) {
        snprintf(number, sizeof number, "-%u", attempt);
    }
    snprintf(path, PATH_MAX, "%.*s%s%.8s", PATH_MAX - OUTPUT_ROOM_FOR_NAMES, base, number, suffix);
    return path;
}

static trace_status cannot_write(const char *path, int error)
{
    return trace_fail("cannot write to %s: %s; set MPITRACE_DIR to another folder", path,
                      strerror(error));
}

static trace_status choose_base(char base[PATH_MAX], struct store_access *access)
{
    char name[NAME_MAX];
    struct tm date = output_local_time();
    const char *folder = settings.store ? settings.store : settings.directory;
    TRACE_TRY(output_resolve(folder ? folder : ".", base));
    int error = settings.store ? store_find_folder(base, &date, access) : output_make_folders(base);
    if (error && error != EEXIST)
        return cannot_write(base, error);
    output_name(name, settings.store ? provenance_user() : "mpitrace", &date);
    size_t length = strlen(base);
    return length + snprintf(base + length, PATH_MAX - length, "/%s", name) <
                   PATH_MAX - 2 * OUTPUT_ROOM_FOR_NAMES
               ? TRACE_OK
               : cannot_write(base, ENAMETOOLONG);
}

static trace_status make_folder(struct output *output)
{
    char base[PATH_MAX], path[PATH_MAX];
    struct stat facts;
    int error = EEXIST;
    TRACE_TRY(choose_base(base, &output->access));
    for (unsigned attempt = 1; attempt <= MOST_ATTEMPTS && error == EEXIST; attempt++) {
        name_attempt(output->path, base, attempt, "");
        if (lstat(name_attempt(path, output->path, 1, PACK_SUFFIX), &facts) != 0)
            error = store_make_folder(output->path, &output->access);
    }
    if (error)
        return cannot_write(output->path, error);
    error = store_make_folder(file_join(path, output->path, JOURNAL_FOLDER), &output->access);
    if (error)
        rmdir(output->path);
    return error ? cannot_write(output->path, error) : TRACE_OK;
}

static const char *name_node_file(char path[PATH_MAX], const struct output *output, uint32_t node)
{
    char name[32];
    snprintf(name, sizeof name, JOURNAL_FOLDER "/%u" NODE_SUFFIX, node);
    return file_join(path, output->path, name);
}

/* A folder that is local to each node is made there too, but only an administrator makes a store.
 */
static int make_node_file(const struct output *output, const byte_array *start)
{
    char path[PATH_MAX], folder[PATH_MAX];
    name_node_file(path, output, output->place.header.node);
    int error = store_make_file(path, &output->access, start->items, start->count);
    if (error != ENOENT || output->access.is_store)
        return error;
    error = output_make_folders(file_parent(folder, path));
    return error && error != EEXIST
               ? error
               : store_make_file(path, &output->access, start->items, start->count);
}

static trace_status agree_on_error(const struct team *team, const struct journal_header *header,
                                   const struct output *output, int error)
{
    return team_agree(team, error ? output_fail_on_rank(header, output, error) : TRACE_OK);
}

/* Once every rank has closed its files, since NFS would keep one that is open. */
static void remove_folder(const struct team *team, const struct output *output, bool owns_file)
{
    char path[PATH_MAX];
    const struct node_header *header = &output->place.header;
    bool is_alone = team->size < output->ranks;
    for (uint32_t node = 0; node < header->nodes; node++)
        if (is_alone || (owns_file && node == header->node))
            unlink(name_node_file(path, output, node));
    team_agree(team, TRACE_OK);
    /* The path is unknown where the ranks could not reach each other. */
    if (*output->path && (is_alone || output->place.index == 0)) {
        rmdir(file_join(path, output->path, JOURNAL_FOLDER));
        rmdir(output->path);
    }
}

trace_status summary_files_create(const struct team *team, struct journal_header *header,
                                  struct output *output)
{
    byte_array start = {0};
    uint64_t room = settings.max_size;
    TRACE_TRY(team_agree(team, team->member == 0 ? make_folder(output) : TRACE_OK));
    if (team->size > 1) {
        team->broadcast(team, 0, output, sizeof *output);
        team->broadcast(team, 0, &room, sizeof room);
    }
    settings.max_size = room;
    header->run = output->run;
    struct node_place *node = &output->place;
    trace_status status = nodes_find_place(team, header->host, room, node, &start);
    int error = status == TRACE_OK && start.count ? make_node_file(output, &start) : 0;
    bool owns_file = status == TRACE_OK && start.count && !error;
    array_free(&start);
    if (status == TRACE_OK)
        status = agree_on_error(team, header, output, error);
    struct rank_place place = {output->path, header->rank, &node->header, node->index};
    if (status == TRACE_OK)
        status = agree_on_error(team, header, output, journal_create(&place, header));
    if (status == TRACE_OK)
        return TRACE_OK;
    journal_discard();
    team_agree(team, TRACE_OK);
    remove_folder(team, output, owns_file);
    return status;
}

/*
 * Where the file system lacks RENAME_NOREPLACE, an empty file takes the name first. That is only
 * the second choice, since ext4 waits for the disk before it renames one file over another.
 */
static int rename_to_new(const struct output *output, const char *written, const char *pack)
{
    if (renameat2(AT_FDCWD, written, AT_FDCWD, pack, RENAME_NOREPLACE) == 0)
        return 0;
    int error = store_make_file(pack, &output->access, NULL, 0);
    if (error || rename(written, pack) == 0)
        return error;
    error = errno;
    unlink(pack);
    return error;
}

static int publish(const struct output *output, const char *written, char pack[PATH_MAX])
{
    int error = EEXIST;
    for (unsigned attempt = 1; attempt <= MOST_ATTEMPTS && error == EEXIST; attempt++)
        error =
            rename_to_new(output, written, name_attempt(pack, output->path, attempt, PACK_SUFFIX));
    return error;
}

static trace_status agree_on_pack(const struct team *team, const char *path, int error)
{
    return team_agree(team,
                      error ? trace_fail("cannot write %s: %s", path, strerror(error)) : TRACE_OK);
}

trace_status summary_files_pack(const struct team *team, const struct output *output,
                                char pack[PATH_MAX])
{
    char written[PATH_MAX], cause[TRACE_ERROR_SIZE];
    bool leads = team->member == 0;
    file_join(written, output->path, PACK_IN_PROGRESS);
    TRACE_TRY(agree_on_pack(team, written,
                            leads ? store_make_file(written, &output->access, NULL, 0) : 0));
    isolated_enter();
    trace_status status =
        isolated->pack(team, output->path, output->place.header.node, written, cause);
    isolated_leave();
    status = status == TRACE_OK
                 ? agree_on_pack(team, pack, leads ? publish(output, written, pack) : 0)
                 : trace_fail("%s", cause);
    if (status == TRACE_OK)
        remove_folder(team, output, output->place.index == 0);
    else if (leads)
        unlink(written);
    return status;
}
