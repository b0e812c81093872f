/*
 * Reads this process's memory through the kernel, which answers a bad address with an error and
 * not with SIGSEGV. A window keeps the last piece that was read. Safe in a signal handler.
 */
#ifndef MPITRACE_INSIDE_SAMPLING_PEEK_H
#define MPITRACE_INSIDE_SAMPLING_PEEK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { PEEK_WINDOW_SIZE = 8192 };

struct peek_window {
    pid_t thread; /* the reader's id: the process's is of no use once the main thread has ended */
    size_t reach; /* how much is read at a time */
    uintptr_t start;
    size_t size;
    uint8_t bytes[PEEK_WINDOW_SIZE];
};

/* Returns the errno for which nothing can be read, or 0. */
int peek_prepare(void);

static inline void peek_reset(struct peek_window *window, pid_t thread, size_t reach)
{
    window->thread = thread;
    window->reach = reach;
    window->size = 0;
}

bool peek(struct peek_window *window, uintptr_t address, void *value, size_t size);

#endif
