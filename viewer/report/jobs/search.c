/* The part of job.h that finds the jobs. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/input.h"
#include "trace/journal/format.h"
#include "trace/otf2/archive_files.h"
#include "viewer/report/jobs/job.h"

enum { DEEPEST = 16 };

struct job_search {
    job_array *jobs;
    size_t closed_folders;
};

static uint64_t hash_real_path(const char *path)
{
    char real[PATH_MAX];
    path = realpath(path, real) ? real : path;
    return hash_bytes(0, path, strlen(path));
}

/* In any order, and without the device, whose number differs from one login node to the next. */
static void add_file(struct job *job, const struct stat *facts)
{
    const uint64_t parts[] = {facts->st_ino,         facts->st_size,
                              facts->st_mtim.tv_sec, facts->st_mtim.tv_nsec,
                              facts->st_ctim.tv_sec, facts->st_ctim.tv_nsec};
    job->identity += hash_bytes(0, parts, sizeof parts);
    job->bytes += S_ISREG(facts->st_mode) ? (uint64_t)facts->st_blocks * 512 : 0;
}

static void add_files_in(struct job *job, const char *subfolder)
{
    char path[PATH_MAX];
    struct stat facts;
    DIR *folder = opendir(file_join(path, job->path, subfolder));
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && fstatat(dirfd(folder), entry->d_name, &facts, 0) == 0)
            add_file(job, &facts);
    if (folder)
        closedir(folder);
}

static trace_status add_job(struct job_search *search, const char *path, uint64_t folder)
{
    struct stat facts;
    if (stat(path, &facts) != 0) /* its job has just ended */
        return TRACE_OK;
    TRACE_TRY(array_reserve(search->jobs, search->jobs->count + 1));
    const char *name = basename(path);
    struct job job = {strdup(path), folder, hash_bytes(folder, name, strlen(name)),
                      .owner = facts.st_uid};
    if (!job.path)
        return trace_no_memory();
    add_file(&job, &facts);
    if (S_ISDIR(facts.st_mode)) {
        add_files_in(&job, JOURNAL_FOLDER);
        add_files_in(&job, ARCHIVE_STEM);
    }
    return array_push(search->jobs, job);
}

static bool may_hold_jobs(DIR *parent, const struct dirent *entry)
{
    struct stat facts;
    if (entry->d_name[0] == '.' || strcmp(entry->d_name, JOURNAL_FOLDER) == 0 ||
        strcmp(entry->d_name, ARCHIVE_STEM) == 0)
        return false;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(facts.st_mode);
}

static trace_status search_folder(struct job_search *search, const char *path, unsigned depth)
{
    char inner[PATH_MAX];
    DIR *folder = opendir(path);
    if (!folder && depth == 0)
        return trace_fail("%s: %s", path, strerror(errno));
    if (!folder) {
        if (errno != ENOENT && search->closed_folders++ == 0)
            cli_note("warning: %s is left out: %s", path, strerror(errno));
        return TRACE_OK;
    }
    uint64_t hash = hash_real_path(path);
    trace_status status = TRACE_OK;
    for (const struct dirent *entry; status == TRACE_OK && (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        file_join(inner, strcmp(path, "/") ? path : "", entry->d_name);
        if (input_is_run(dirfd(folder), entry->d_name))
            status = add_job(search, inner, hash);
        /* A run's folder too: anybody can make a day's folder look like one. */
        if (status == TRACE_OK && depth < DEEPEST && may_hold_jobs(folder, entry))
            status = search_folder(search, inner, depth + 1);
    }
    closedir(folder);
    return status;
}

trace_status jobs_find(const char *path, job_array *jobs)
{
    char plain[PATH_MAX], other[PATH_MAX];
    struct stat facts;
    struct job_search search = {jobs, 0};
    if (stat(path, &facts) != 0)
        return trace_fail("%s: %s", path, strerror(errno));
    for (size_t length = snprintf(plain, sizeof plain, "%s", path);
         length > 1 && plain[length - 1] == '/';)
        plain[--length] = '\0';
    if (!S_ISDIR(facts.st_mode) || input_is_run(AT_FDCWD, file_join(other, plain, ".")))
        TRACE_TRY(add_job(&search, plain, hash_real_path(file_parent(other, plain))));
    if (S_ISDIR(facts.st_mode))
        TRACE_TRY(search_folder(&search, plain, 0));
    if (search.closed_folders > 1)
        cli_note("warning: so are %zu more folders", search.closed_folders - 1);
    return TRACE_OK;
}

void jobs_free(job_array *jobs)
{
    for (size_t i = 0; i < jobs->count; i++) {
        free(jobs->items[i].path);
        free(jobs->items[i].row);
    }
    array_free(jobs);
}
