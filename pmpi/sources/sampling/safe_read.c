#include "pmpi/sources/sampling/safe_read.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/*
 * Returns how much was copied, which ends at the first page that cannot be read. Not through libc,
 * whose function a sanitizer replaces.
 */
static size_t copy(pid_t thread, void *to, uintptr_t from, size_t size)
{
    long copied = syscall(SYS_process_vm_readv, thread, &(struct iovec){to, size}, 1L,
                          &(struct iovec){(void *)from, size}, 1L, 0L);
    return copied > 0 ? copied : 0;
}

int safe_read_check(void)
{
    char from = 0, to;
    return copy(syscall(SYS_gettid), &to, (uintptr_t)&from, 1) ? 0 : errno;
}

static bool holds(const struct safe_reader *window, uintptr_t address, size_t size)
{
    return size <= window->size && address - window->start <= window->size - size;
}

bool safe_read(struct safe_reader *window, uintptr_t address, void *value, size_t size)
{
    if (!holds(window, address, size)) {
        /* A frame's saved registers lie just below its return address, which is read first. */
        window->start = address - address % 256;
        window->size = copy(window->thread, window->bytes, window->start, window->reach);
        if (!holds(window, address, size))
            return false;
    }
    memcpy(value, window->bytes + (address - window->start), size);
    return true;
}
