/* What the libFuzzer targets share. An input holds several files, with FILE_BREAK between them. */
#ifndef MPITRACE_TESTS_FUZZ_H
#define MPITRACE_TESTS_FUZZ_H

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"

#define FILE_BREAK "\n--\n"

static inline size_t fuzz_file_length(const uint8_t *file, const uint8_t *end)
{
    const uint8_t *stop = memmem(file, end - file, FILE_BREAK, strlen(FILE_BREAK));
    return (stop ? stop : end) - file;
}

/* Returns `end` after the last. */
static inline const uint8_t *fuzz_next_file(const uint8_t *file, const uint8_t *end)
{
    const uint8_t *stop = file + fuzz_file_length(file, end);
    return stop < end ? stop + strlen(FILE_BREAK) : end;
}

/* Not with O_TRUNC, after which ext4 writes the file to disk when it is closed. */
static inline void fuzz_write_file(const char *path, const uint8_t *bytes, size_t size)
{
    int file = open(path, O_WRONLY | O_CREAT, 0666);
    if (file < 0 || !file_write_at(file, bytes, size, 0) || ftruncate(file, (off_t)size) != 0)
        abort();
    close(file);
}

#endif
