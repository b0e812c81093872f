/* Reads the small files in which the kernel describes the process and its host. */
#ifndef MPITRACE_RECORD_SYSTEM_H
#define MPITRACE_RECORD_SYSTEM_H

#include <stddef.h>

/* Reads as much as fits, and ends it with a zero byte. Returns its size: 0 if there is no file. */
size_t system_read(const char *path, char *text, size_t capacity);

#endif
