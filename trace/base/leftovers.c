#include "trace/base/leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"

struct leftover {
    struct leftover *next;
    enum leftover_kind kind;
    bool is_gone;
    char path[];
};

enum { REMOVING = -1 };

static void (*end_process)(void);
static atomic_bool interrupted;
static atomic_int open_steps; /* or REMOVING */

/* The list changes only in a step, so the removal reads it without the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct leftover *newest;

void leftovers_track(void (*end)(void))
{
    end_process = end;
}

/* Processes that share the folder all remove it, so that none ends before it is gone. */
static bool remove_folder_in_use(const char *path)
{
    char aside[PATH_MAX + sizeof LEFTOVER_SUFFIX];
    memcpy(stpncpy(aside, path, PATH_MAX), LEFTOVER_SUFFIX, sizeof LEFTOVER_SUFFIX);
    return file_remove_tree(rename(path, aside) == 0 || errno == ENOENT ? aside : path);
}

static bool remove_one(const struct leftover *leftover)
{
    if (leftover->kind == LEFTOVER_FINISHED)
        return file_remove_tree(leftover->path);
    if (leftover->kind == LEFTOVER_IN_USE)
        return remove_folder_in_use(leftover->path);
    return rmdir(leftover->path) == 0 || errno == ENOENT;
}

/* Returns whether all are gone. */
static bool remove_all(void)
{
    bool are_gone = true;
    for (enum leftover_kind kind = 0; kind <= LEFTOVER_EMPTY_FOLDER; kind++) {
        for (struct leftover *leftover = newest; leftover; leftover = leftover->next) {
            if (leftover->kind != kind || leftover->is_gone)
                continue;
            leftover->is_gone = remove_one(leftover);
            are_gone &= leftover->is_gone;
        }
    }
    return are_gone;
}

/*
 * NFS keeps a file that is unlinked while open, and with it its folder. Other threads may still use
 * the descriptors, so these get /dev/null in place of their files.
 */
static void release_files(void)
{
    enum { MOST_DESCRIPTORS = 65536, BATCH = 128 };
    struct pollfd batch[BATCH];
    struct stat facts;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int first = STDERR_FILENO + 1; null >= 0 && first < MOST_DESCRIPTORS; first += BATCH) {
        for (int i = 0; i < BATCH; i++)
            batch[i] = (struct pollfd){.fd = first + i};
        poll(batch, BATCH, 0); /* marks the closed ones; if it fails, all are tried */
        for (int i = 0; i < BATCH; i++)
            if (!(batch[i].revents & POLLNVAL) && fstat(batch[i].fd, &facts) == 0 &&
                S_ISREG(facts.st_mode))
                dup2(null, batch[i].fd);
    }
}

static void remove_if_due(void)
{
    int none = 0;
    if (!interrupted || !atomic_compare_exchange_strong(&open_steps, &none, REMOVING))
        return;
    if (!remove_all()) {
        release_files();
        remove_all();
    }
    end_process();
}

void leftovers_interrupt(void)
{
    interrupted = true;
    remove_if_due();
}

void leftovers_begin_step(void)
{
    int steps = open_steps;
    do {
        while (steps == REMOVING)
            pause();
    } while (!atomic_compare_exchange_weak(&open_steps, &steps, steps + 1));
}

void leftovers_end_step(void)
{
    open_steps--;
    remove_if_due();
}

void leftovers_add(const char *path, enum leftover_kind kind)
{
    int error = errno;
    size_t size = strlen(path) + 1;
    struct leftover *leftover = end_process ? malloc(sizeof *leftover + size) : NULL;
    errno = error;
    if (!leftover)
        return;
    leftover->kind = kind;
    leftover->is_gone = false;
    memcpy(leftover->path, path, size);
    leftovers_begin_step();
    pthread_mutex_lock(&lock);
    leftover->next = newest;
    newest = leftover;
    pthread_mutex_unlock(&lock);
    leftovers_end_step();
}

void leftovers_forget(const char *path)
{
    int error = errno;
    leftovers_begin_step();
    pthread_mutex_lock(&lock);
    struct leftover **link = &newest;
    while (*link && strcmp((*link)->path, path) != 0)
        link = &(*link)->next;
    struct leftover *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&lock);
    leftovers_end_step();
    free(found);
    errno = error;
}

int leftovers_make_folder(const char *path)
{
    leftovers_begin_step();
    int result = mkdir(path, 0777);
    if (result == 0)
        leftovers_add(path, LEFTOVER_EMPTY_FOLDER);
    leftovers_end_step();
    return result;
}
