/*
 * Defines each function that names.inc lists. It passes the call on, and prints its name once if
 * the caller is a part of the tracer.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <mpi.h>
#include <stddef.h>

static int contains(const char *text, const char *part)
{
    for (const char *at = part; *at; at++, text++)
        if (*text != *at)
            return *text && contains(text - (at - part) + 1, part);
    return 1;
}

static void print(const char *text)
{
    long (*real_write)(int, const void *, unsigned long) = dlsym(RTLD_NEXT, "write");
    unsigned long length = 0;
    while (text[length])
        length++;
    real_write(1, text, length);
}

void note_call(const char *line, const void *caller, int *is_printed)
{
    Dl_info object;
    if (!*is_printed && dladdr(caller, &object) &&
        (contains(object.dli_fname, "/libmpitrace.so") ||
         contains(object.dli_fname, "/lib/mpitrace/"))) {
        *is_printed = 1;
        print(line);
    }
}

typedef long any_function(long, ...);

/*
 * The names are given to the assembler, so that they clash with no declaration. They are looked up
 * early, since dlsym() ruins a dlerror() of glibc before 2.34 that has called one of them.
 */
#define PARAMETERS                                                                                 \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l
#define DEFINE(name)                                                                               \
    static __attribute__((constructor)) any_function *find_##name(void)                            \
    {                                                                                              \
        static any_function *real;                                                                 \
        return real ? real : (real = dlsym(RTLD_NEXT, #name));                                     \
    }                                                                                              \
    long own_##name(PARAMETERS) __asm__(#name);                                                    \
    long own_##name(PARAMETERS)                                                                    \
    {                                                                                              \
        static int is_printed;                                                                     \
        note_call(#name "\n", __builtin_return_address(0), &is_printed);                           \
        return find_##name()(a, b, c, d, e, f, g, h, i, j, k, l);                                  \
    }

#if __has_include("names.inc")
#include "names.inc"
#endif

#ifdef OWN_ALLOCATOR
/* It uses no memory twice. A block that passes between it and glibc's allocator ends the run. */
static char arena[1 << 30];
static size_t used;

void *memalign(size_t alignment, size_t size)
{
    alignment = alignment < 16 ? 16 : alignment;
    size_t start = __atomic_fetch_add(&used, size + 2 * alignment, __ATOMIC_RELAXED);
    if (start + size + 2 * alignment > sizeof arena)
        return NULL;
    char *block = arena + start + 2 * alignment - (size_t)(arena + start) % alignment;
    ((size_t *)block)[-1] = size;
    return block;
}

void free(void *block)
{
    if (block && (size_t)block - (size_t)arena > sizeof arena)
        __builtin_trap();
}

void *realloc(void *old, size_t size)
{
    free(old);
    volatile char *block = memalign(0, size);
    for (size_t i = 0; old && block && i < size && i < ((size_t *)old)[-1]; i++)
        block[i] = ((char *)old)[i];
    return (void *)block;
}

void *malloc(size_t size)
{
    return memalign(0, size);
}

void *calloc(size_t count, size_t size)
{
    return memalign(0, count * size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    return (*block = memalign(alignment, size)) ? 0 : ENOMEM;
}
#endif

int main(void)
{
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 100; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
