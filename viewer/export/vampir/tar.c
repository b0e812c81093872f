#include "viewer/export/vampir/tar.h"

#include <errno.h>
#include <fts.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

enum { BLOCK = 512, LONGEST_FOLDER_NAME = 64 };

/* A ustar header. Numbers are octal text. */
struct tar_header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8], type;
    char link[100], magic[8], rest[247];
};

_Static_assert(sizeof(struct tar_header) == BLOCK, "a header is one block");

static void write_header(const char *name, const char *path, const struct stat *file, FILE *stream)
{
    struct tar_header header = {
        .mode = "0000644", .owner = "0000000", .group = "0000000", .type = '0'};
    snprintf(header.name, sizeof header.name, "%.*s%s", LONGEST_FOLDER_NAME, name, path);
    memcpy(header.magic, "ustar\00000", sizeof header.magic);
    snprintf(header.time, sizeof header.time, "%011o", (unsigned)file->st_mtime);
    uint64_t size = file->st_size;
    if (size < 1ULL << 33) {
        snprintf(header.size, sizeof header.size, "%011llo", (unsigned long long)size);
    } else { /* GNU's form for what octal cannot hold */
        for (size_t i = sizeof header.size; i-- > 1; size >>= 8)
            header.size[i] = (char)size;
        header.size[0] = (char)0x80;
    }
    unsigned sum = 0;
    memset(header.checksum, ' ', sizeof header.checksum);
    for (size_t i = 0; i < BLOCK; i++)
        sum += ((const unsigned char *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    fwrite(&header, BLOCK, 1, stream);
}

static trace_status write_content(const char *path, FILE *stream)
{
    char buffer[128 * BLOCK];
    FILE *file = fopen(path, "rbe");
    trace_status status = TRACE_OK;
    for (size_t size; file && (size = fread(buffer, 1, sizeof buffer, file));) {
        size_t padding = -size % BLOCK;
        memset(buffer + size, 0, padding);
        fwrite(buffer, 1, size + padding, stream);
    }
    if (!file || ferror(file))
        status = trace_fail("cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return status;
}

trace_status tar_write(const char *folder, const char *name, FILE *stream)
{
    static const char end[2 * BLOCK];
    char *roots[] = {(char *)folder, NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return trace_no_memory();
    trace_status status = TRACE_OK;
    for (const FTSENT *entry; status == TRACE_OK && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_F) {
            write_header(*name ? name : "cut", entry->fts_path + strlen(folder), entry->fts_statp,
                         stream);
            status = write_content(entry->fts_path, stream);
        } else if (entry->fts_errno) {
            status = trace_fail("cannot read %s: %s", entry->fts_path, strerror(entry->fts_errno));
        }
    }
    fts_close(walk);
    fwrite(end, sizeof end, 1, stream);
    return status;
}
