#include "pmpi/record/system.h"

#include <fcntl.h>
#include <unistd.h>

#include "pmpi/inside/resources.h"

size_t system_read(const char *path, char *text, size_t capacity)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0)
        close(file);
    if (size < 0)
        size = 0;
    resources_discount_read(size);
    text[size] = '\0';
    return size;
}
