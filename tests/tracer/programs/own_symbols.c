/*
 * Defines each function that names.inc lists. It passes the call on, and prints its name once if
 * the caller is a part of the tracer.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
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

int main(void)
{
    MPI_Init(NULL, NULL);
    for (int i = 0; i < 100; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
