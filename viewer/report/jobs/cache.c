/* Each folder of jobs has a file, to which rows are appended. So an interrupt loses none. */
#include "viewer/report/jobs/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"

#define SUFFIX ".rows"
#define SHARED_FOLDER ".jobs"

enum { UNUSED_SECONDS = 30 * 24 * 3600 };

/* Followed by the row. */
struct cached_row {
    uint64_t identity, size;
    uint64_t checksum; /* of the identity and the row */
};

static uint64_t hash_texts(uint64_t hash, const text_array *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        hash = hash_bytes(hash, texts->items[i], strlen(texts->items[i]) + 1);
    return hash_combine(hash, texts->count);
}

static void remove_unused(const char *path)
{
    struct stat facts;
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strstr(entry->d_name, SUFFIX) &&
            fstatat(dirfd(folder), entry->d_name, &facts, 0) == 0 &&
            facts.st_mtime < time(NULL) - UNUSED_SECONDS)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

/* Only root's counts, since anybody can make a folder in a store. */
static bool find_shared(const char *path, char shared[PATH_MAX])
{
    char real[PATH_MAX];
    struct stat facts;
    if (!realpath(path, real))
        return false;
    for (char *end = real + strlen(real); end; end = strrchr(real, '/')) {
        *end = '\0';
        if (lstat(file_join(shared, real, SHARED_FOLDER), &facts) == 0 && S_ISDIR(facts.st_mode) &&
            facts.st_uid == 0 && !(facts.st_mode & S_IRWXO))
            return access(shared, R_OK | W_OK | X_OK) == 0;
    }
    return false;
}

/* Rows of jobs from elsewhere are not for a store's group to read. */
static bool choose_shared(char *const *paths, int count, char folder[PATH_MAX])
{
    char other[PATH_MAX];
    bool is_shared = find_shared(paths[0], folder);
    for (int i = 1; i < count && is_shared; i++)
        is_shared = find_shared(paths[i], other) && strcmp(other, folder) == 0;
    return is_shared;
}

static bool choose_own(char folder[PATH_MAX])
{
    char caches[PATH_MAX];
    struct stat facts;
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (!chosen || *chosen != '/')
        chosen = home && *home ? file_join(caches, home, ".cache") : NULL;
    if (!chosen)
        return false;
    mkdir(chosen, S_IRWXU);
    /* Under sudo, HOME may be another user's. */
    if (stat(chosen, &facts) != 0 || facts.st_uid != geteuid())
        return false;
    return mkdir(file_join(folder, chosen, "mpitrace"), S_IRWXU) == 0 || errno == EEXIST;
}

void job_cache_open(struct job_cache *cache, char *const *paths, int count,
                    const struct cli_options *options)
{
    struct stat self;
    *cache = (struct job_cache){0};
    cache->is_shared = choose_shared(paths, count, cache->folder);
    if (stat("/proc/self/exe", &self) != 0 || (!cache->is_shared && !choose_own(cache->folder))) {
        *cache->folder = '\0';
        return;
    }
    const uint64_t build[] = {self.st_size, self.st_mtim.tv_sec, self.st_mtim.tv_nsec};
    cache->analysis = hash_texts(
        hash_texts(hash_bytes(0, build, sizeof build), &options->code.skip), &options->code.keep);
}

static const char *name_file(char path[PATH_MAX], const struct job_cache *cache, uint64_t folder)
{
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64 SUFFIX, hash_combine(cache->analysis, folder));
    return file_join(path, cache->folder, name);
}

/* Returns whether all the bytes made sense. */
static bool take_rows(const byte_array *bytes, const struct map *indexes, job_array *jobs)
{
    struct cached_row head;
    for (size_t at = 0; at < bytes->count; at += head.size) {
        if (bytes->count - at < sizeof head)
            return false;
        memcpy(&head, bytes->items + at, sizeof head);
        at += sizeof head;
        if (head.size > bytes->count - at ||
            head.checksum != hash_bytes(head.identity, bytes->items + at, head.size))
            return false;
        uint64_t index = map_get(indexes, head.identity);
        struct job_row *row =
            index == MAP_ABSENT || jobs->items[index].row ? NULL : malloc(head.size);
        if (row && job_row_is_whole(memcpy(row, bytes->items + at, head.size), head.size))
            jobs->items[index].row = row;
        else
            free(row);
    }
    return true;
}

trace_status job_cache_load(const struct job_cache *cache, job_array *jobs)
{
    char path[PATH_MAX];
    struct map indexes = {0}, folders = {0};
    byte_array bytes = {0};
    trace_status status = TRACE_OK;
    if (!*cache->folder)
        return TRACE_OK;
    for (size_t i = 0; i < jobs->count && status == TRACE_OK; i++)
        status = map_put(&indexes, jobs->items[i].identity, i);
    for (size_t i = 0; i < jobs->count && status == TRACE_OK; i++) {
        uint64_t folder = jobs->items[i].folder, earlier_jobs;
        status = map_increment(&folders, folder, &earlier_jobs);
        if (status != TRACE_OK || earlier_jobs ||
            file_read_whole(name_file(path, cache, folder), &bytes) != TRACE_OK)
            continue;
        if (take_rows(&bytes, &indexes, jobs))
            utimensat(AT_FDCWD, path, NULL, 0);
        else
            unlink(path);
    }
    remove_unused(cache->folder);
    array_free(&bytes);
    map_free(&indexes);
    map_free(&folders);
    return status;
}

/* A failure may pass, as when the temporary folder was full. */
void job_cache_store(const struct job_cache *cache, const struct job *job)
{
    char path[PATH_MAX];
    const struct job_row *row = job->row;
    if (!*cache->folder || row->state == JOB_RUNNING || row->state == JOB_UNREADABLE)
        return;
    const int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    const mode_t own = S_IRUSR | S_IWUSR;
    int file = open(name_file(path, cache, job->folder), flags | O_CREAT | O_EXCL, own);
    if (file >= 0 && cache->is_shared)
        fchmod(file, own | S_IRGRP | S_IWGRP);
    if (file < 0 && (file = open(path, flags)) < 0)
        return;
    struct cached_row head = {job->identity, row->size, hash_bytes(job->identity, row, row->size)};
    (void)!writev(file, (struct iovec[]){{&head, sizeof head}, {job->row, row->size}}, 2);
    close(file);
}
