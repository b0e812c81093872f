#include "pmpi/record/proc_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmpi/record/usage.h"

struct proc_file proc_own_status = {.path = "/proc/self/status"};

int proc_file_open(struct proc_file *file)
{
    if (!guest_file_is_open(&file->opened))
        guest_file_open(&file->opened, file->path, O_RDONLY);
    return file->opened.descriptor;
}

size_t proc_file_read(struct proc_file *file, char *text, size_t capacity)
{
    ssize_t size = pread(proc_file_open(file), text, capacity - 1, 0);
    size = size < 0 ? 0 : size;
    text[size] = '\0';
    return size;
}

size_t proc_read_once(const char *path, char *text, size_t capacity)
{
    struct proc_file file = {.path = path};
    int descriptor = proc_file_open(&file);
    size_t size = 0;
    /* The kernel gives a long file a page at a time. */
    for (ssize_t part; (part = read(descriptor, text + size, capacity - 1 - size)) > 0;)
        size += part;
    text[size] = '\0';
    guest_file_close(&file.opened);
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
