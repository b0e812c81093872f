/*
 * Reads this process's memory through the kernel, which answers a bad address with an error and
 * not with SIGSEGV. A window keeps the last piece that was read. Safe in a signal handler.
 */
#ifndef MPITRACE_INSIDE_SAMPLING_PEEK_H
#define MPITRACE_INSIDE_SAMPLING_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PEEK_WINDOW_SIZE = 2048 }; /* divides every page size */

struct peek_window {
    uintptr_t start; /* zero while it is empty */
    uint8_t bytes[PEEK_WINDOW_SIZE];
};

/* Returns the errno for which nothing can be read, or 0. */
int peek_prepare(void);

bool peek(struct peek_window *window, uintptr_t address, void *value, size_t size);

#endif
