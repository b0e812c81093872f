#include "pmpi/inside/sampling/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Not through libc, whose function a sanitizer replaces. The main thread may have ended. */
static bool copy(void *to, uintptr_t from, size_t size)
{
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){to, size}, 1L,
                   &(struct iovec){(void *)from, size}, 1L, 0L) == (long)size;
}

int peek_prepare(void)
{
    char from = 0, to;
    return copy(&to, (uintptr_t)&from, 1) ? 0 : errno;
}

bool peek(struct peek_window *window, uintptr_t address, void *value, size_t size)
{
    size_t offset = address % PEEK_WINDOW_SIZE;
    if (offset + size > PEEK_WINDOW_SIZE)
        return copy(value, address, size);
    if (!window->start || window->start != address - offset) {
        window->start = 0;
        if (!copy(window->bytes, address - offset, PEEK_WINDOW_SIZE))
            return false;
        window->start = address - offset;
    }
    memcpy(value, window->bytes + offset, size);
    return true;
}
