#include "pmpi/record/proc_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pmpi/record/usage.h"

static bool is_open(const struct proc_file *file)
{
    struct stat status;
    return file->device && fstat(file->descriptor, &status) == 0 && status.st_dev == file->device &&
           status.st_ino == file->inode;
}

int proc_file_open(struct proc_file *file)
{
    if (is_open(file))
        return file->descriptor;
    struct stat status = {0};
    file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->descriptor >= 0)
        fstat(file->descriptor, &status);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return file->descriptor;
}

size_t proc_file_read(struct proc_file *file, char *text, size_t capacity)
{
    ssize_t size = pread(proc_file_open(file), text, capacity - 1, 0);
    size = size < 0 ? 0 : size;
    text[size] = '\0';
    return size;
}

void proc_file_close(struct proc_file *file)
{
    if (is_open(file))
        close(file->descriptor);
    file->device = 0;
}

size_t proc_read_once(const char *path, char *text, size_t capacity)
{
    struct proc_file file = {.path = path};
    size_t size = proc_file_read(&file, text, capacity);
    proc_file_close(&file);
    usage_count_read(size);
    return size;
}

const char *proc_find(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    if (!at)
        return "";
    at += strlen(label);
    return at + strspn(at, " \t");
}

uint64_t proc_find_number(const char *text, const char *label)
{
    return strtoull(proc_find(text, label), NULL, 10);
}
