/* Another preloaded tool of I/O. Like Darshan, it finds the next definitions with dlsym(). */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static long writes, prints;

/* It calls a wrapped function for another. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int descriptor, const void *data, size_t size)
{
    ssize_t (*next)(int, const void *, size_t) = dlsym(RTLD_NEXT, "write");
    if (size != 4096)
        return next(descriptor, data, size);
    writes++;
    return pwrite(descriptor, data, size, lseek(descriptor, size, SEEK_CUR) - size);
}

/* It has no vfprintf() of its own, to which the tracer could pass the list. */
int fprintf(FILE *stream, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    prints += strstr(format, "%Lf") != NULL;
    int result = vfprintf(stream, format, list);
    va_end(list);
    return result;
}

__attribute__((destructor)) static void report(void)
{
    if (writes || prints)
        dprintf(STDERR_FILENO, "the tool saw %ld writes and %ld prints\n", writes, prints);
}
