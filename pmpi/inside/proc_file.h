/*
 * A file under /proc that one of the tracer's threads reads again and again. It stays open: opening
 * it in the background would take a descriptor that the program may be counting on.
 */
#ifndef MPITRACE_INSIDE_PROC_FILE_H
#define MPITRACE_INSIDE_PROC_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_file {
    const char *path;
    int descriptor;
    dev_t device; /* zero while it is closed */
    ino_t inode;
};

/* Opens the file, also if the program has closed it since. Returns its descriptor, or -1. */
int proc_file_open(struct proc_file *file);

/* Reads as much as fits, and ends it with a zero byte. Returns its size. */
size_t proc_file_read(struct proc_file *file, char *text, size_t capacity);

void proc_file_close(struct proc_file *file);

/* What follows a label such as "\nVmRSS:" and its blanks; empty if the text lacks the label. */
const char *proc_find(const char *text, const char *label);
uint64_t proc_find_number(const char *text, const char *label);

#endif
