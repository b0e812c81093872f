/*
 * The dynamic linker gives a library the first definition of a name, which may be the program's own
 * `basename` or another tool's `write`. RTLD_DEEPBIND would avoid that, but it also bypasses the
 * process's allocator and its copies of the MPI's variables.
 */
#ifndef MPITRACE_GUEST_IMPORTS_H
#define MPITRACE_GUEST_IMPORTS_H

/* Makes this library call glibc's own functions, apart from those of the allocator. */
void imports_bind_to_glibc(void);

/*
 * Makes a library that dlopen() has just loaded, and those that came with it, call each other's
 * functions and glibc's, apart from those of the allocator.
 */
void imports_bind_deeply(void *handle);

#endif
