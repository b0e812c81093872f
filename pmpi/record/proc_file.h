/* Reads the small files under /proc and /sys in which the kernel describes a process and host. */
#ifndef MPITRACE_RECORD_PROC_FILE_H
#define MPITRACE_RECORD_PROC_FILE_H

#include <stdint.h>

#include "pmpi/guest/guest.h"

/*
 * A file that one of the tracer's threads reads again and again. It stays open: opening it in the
 * background would take a descriptor that the program may be counting on.
 */
struct proc_file {
    const char *path;
    struct guest_file opened;
};

extern struct proc_file proc_own_status;

/* Opens the file, also if the program has closed it since. Returns its descriptor, or -1. */
int proc_file_open(struct proc_file *file);

/* Reads as much as fits, and ends it with a zero byte. Returns its size. */
size_t proc_file_read(struct proc_file *file, char *text, size_t capacity);

/* Like proc_file_read(), and counted as the tracer's I/O. The size is 0 if there is no file. */
size_t proc_read_once(const char *path, char *text, size_t capacity);

/* What follows a label such as "\nVmRSS:" and its blanks; empty if the text lacks the label. */
const char *proc_find(const char *text, const char *label);
uint64_t proc_find_number(const char *text, const char *label);

#endif
