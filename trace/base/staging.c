#include "trace/base/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/map.h"

enum { MOST_ATTEMPTS = 100 };

/*
 * Not mkstemp() or mkdtemp(): they ignore the umask, which cannot be read without changing it for
 * the other threads, and those may be the traced program's.
 */
static int create(struct staging *staging, const char *stem, mode_t mode)
{
    int result = -1;
    errno = EEXIST;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && result < 0 && errno == EEXIST; attempt++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        unsigned suffix = hash_combine(hash_combine(getpid(), attempt), now.tv_nsec) & 0xffffff;
        if (snprintf(staging->path, PATH_MAX, "%s.%06x", stem, suffix) >= PATH_MAX)
            errno = ENAMETOOLONG;
        else if (S_ISDIR(mode))
            result = mkdir(staging->path, mode & ~S_IFMT);
        else
            result = open(staging->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (result < 0)
        staging->path[0] = '\0';
    return result;
}

int staging_create_file(struct staging *staging, const char *stem, mode_t mode)
{
    return create(staging, stem, mode & ~S_IFMT);
}

bool staging_create_folder(struct staging *staging, const char *stem)
{
    return create(staging, stem, S_IFDIR | 0777) == 0;
}

bool staging_publish(struct staging *staging, const char *path)
{
    if (rename(staging->path, path) != 0)
        return false;
    staging->path[0] = '\0';
    return true;
}

void staging_discard(struct staging *staging)
{
    if (staging->path[0])
        file_remove_tree(staging->path);
    staging->path[0] = '\0';
}
