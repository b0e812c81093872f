#include "viewer/cli/destination.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/base/files.h"
#include "trace/folder/input.h"
#include "trace/journal/format.h"
#include "trace/otf2/archive_files.h"

enum { MOST_LINKS = 40 };

size_t path_stem(const char *path, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && memcmp(path + length - size, suffix, size) == 0 ? length - size
                                                                            : length;
}

bool path_ends_in(const char *path, const char *suffix)
{
    return path_stem(path, strlen(path), suffix) < strlen(path);
}

/* Resolves the links in all but the last part of a path. It stays as it is if that fails. */
static const char *resolve_folder(char path[PATH_MAX], const char *name)
{
    char parent[PATH_MAX], folder[PATH_MAX], last[PATH_MAX];
    snprintf(last, sizeof last, "%s", name);
    for (size_t length = strlen(last); length > 1 && last[length - 1] == '/';)
        last[--length] = '\0';
    if (realpath(file_parent(parent, last), folder))
        return file_join(path, folder[1] ? folder : "", basename(last));
    return memcpy(path, last, PATH_MAX);
}

/* /dev/stdout and /dev/fd/N lead to a link in this folder. */
static int descriptor_of(const char *link)
{
    char own[PATH_MAX], folder[PATH_MAX], parent[PATH_MAX];
    bool is_own = realpath("/proc/self/fd", own) && realpath(file_parent(parent, link), folder) &&
                  strcmp(own, folder) == 0;
    return is_own ? (int)strtol(basename(link), NULL, 10) : -1;
}

void destination_resolve(const char *name, struct destination *destination)
{
    char *path = destination->path, target[PATH_MAX], folder[PATH_MAX];
    struct stat facts;
    int links = 0;
    destination->descriptor = strcmp(name, "-") == 0 ? STDOUT_FILENO : -1;
    if (snprintf(path, PATH_MAX, "%s", name) >= PATH_MAX)
        path[0] = '\0';
    for (ssize_t size; destination->descriptor < 0 && links < MOST_LINKS &&
                       (size = readlink(path, target, sizeof target - 1)) > 0;
         links++) {
        target[size] = '\0';
        destination->descriptor = descriptor_of(path);
        if (*target == '/')
            memcpy(path, target, size + 1);
        else
            file_join(path, file_parent(folder, path), target);
    }
    destination->is_file = destination->descriptor < 0 && links < MOST_LINKS && *path &&
                           (stat(name, &facts) != 0 || S_ISREG(facts.st_mode));
}

int destination_open_directly(const char *name, const struct destination *destination)
{
    return destination->descriptor >= 0 ? dup(destination->descriptor)
                                        : open(name, O_WRONLY | O_CLOEXEC);
}

struct file_start {
    unsigned char bytes[4096];
    int size; /* negative if the file cannot be read */
    bool is_executable;
};

static void read_start(const char *path, struct file_start *start)
{
    struct stat found;
    *start = (struct file_start){0};
    if (stat(path, &found) != 0 || !S_ISREG(found.st_mode))
        return;
    start->is_executable = found.st_mode & 0111;
    gzFile file = gzopen(path, "rbe");
    start->size = file ? gzread(file, start->bytes, sizeof start->bytes) : -1;
    if (file)
        gzclose(file);
}

static bool starts_with(const struct file_start *start, const char *text)
{
    return memcmp(start->bytes, text, strlen(text)) == 0;
}

bool destination_mentions(const char *path, const char *text)
{
    struct file_start start;
    read_start(path, &start);
    return start.size > 0 && memmem(start.bytes, start.size, text, strlen(text));
}

/* Whether the path ends in `own`, and a file exists that has `other` in the place of that. */
static bool has_sibling(const char *path, const char *own, const char *other)
{
    char sibling[PATH_MAX];
    struct stat facts;
    int stem = path_stem(path, strlen(path), own);
    return (!*own || path[stem]) &&
           snprintf(sibling, sizeof sibling, "%.*s%s", stem, path, other) < PATH_MAX &&
           stat(sibling, &facts) == 0 && S_ISREG(facts.st_mode);
}

static bool is_entry_of_archive(const char *path)
{
    return (has_sibling(path, "", ARCHIVE_ANCHOR_SUFFIX) &&
            has_sibling(path, "", ARCHIVE_DEFINITIONS_SUFFIX)) ||
           has_sibling(path, ARCHIVE_ANCHOR_SUFFIX, ARCHIVE_DEFINITIONS_SUFFIX) ||
           has_sibling(path, ARCHIVE_DEFINITIONS_SUFFIX, ARCHIVE_ANCHOR_SUFFIX) ||
           has_sibling(path, ".marker", ARCHIVE_ANCHOR_SUFFIX);
}

static bool is_entry_of_run(const char *path)
{
    char name[PATH_MAX], folder[PATH_MAX];
    bool is_taken = strcmp(basename(path), JOURNAL_FOLDER) == 0;
    for (enum archive_entry entry = 0; entry < ARCHIVE_ENTRIES; entry++)
        is_taken |= strcmp(basename(path), archive_entry_path(name, ARCHIVE_STEM, entry)) == 0;
    return is_taken && input_has_journals(file_parent(folder, path));
}

static trace_status check_with_ancestors(const char *name, const char *path)
{
    char part[PATH_MAX];
    resolve_folder(part, path);
    for (char *end = part + strlen(part); end && end != part; end = strrchr(part, '/')) {
        *end = '\0';
        if (is_entry_of_archive(part) || is_entry_of_run(part))
            return trace_fail("%s would be part of a trace: name another output with -o", name);
    }
    return TRACE_OK;
}

trace_status destination_check_place(const char *name)
{
    char folder[PATH_MAX];
    struct destination destination;
    destination_resolve(name, &destination);
    TRACE_TRY(check_with_ancestors(name, name));
    return check_with_ancestors(name, realpath(name, folder) ? folder : destination.path);
}

static bool is_part_of_paraver_trace(const char *path, const struct file_start *start)
{
    bool has_records = has_sibling(path, ".pcf", ".prv") || has_sibling(path, ".pcf", ".prv.gz") ||
                       has_sibling(path, ".row", ".prv") || has_sibling(path, ".row", ".prv.gz");
    return starts_with(start, "#Paraver") || (start->size > 0 && has_records);
}

/* Each line is a stack and a number. So is "sleep 10", so some stack must look like one. */
static bool is_folded_stacks(const struct file_start *start)
{
    const char *line = (const char *)start->bytes, *end = line + start->size;
    bool has_stack = starts_with(start, "[compute] ") || starts_with(start, "MPI_");
    for (const char *at = line; at + 1 < end; at++)
        has_stack |= at[0] == ';' && !isspace((unsigned char)at[1]);
    for (const char *next; (next = memchr(line, '\n', end - line)); line = next + 1) {
        const char *number = next;
        while (number > line && isdigit((unsigned char)number[-1]))
            number--;
        if (number == next || number == line || number[-1] != ' ')
            return false;
    }
    return has_stack && (line == end || start->size == sizeof start->bytes);
}

/* A page, a tile, or an export for Perfetto or flame graphs. */
static bool is_own_output(const struct file_start *start)
{
    return starts_with(start, "<!DOCTYPE html>\n") ||
           starts_with(start, "document.currentScript.dataset.block = ") ||
           starts_with(start, "{\"displayTimeUnit\":") || is_folded_stacks(start);
}

/* Shells run a script without "#!" too, but some file systems call every file executable. */
static bool is_program(const struct file_start *start, bool is_earlier_export)
{
    return starts_with(start, "\177ELF") ||
           (start->is_executable && start->size > 0 &&
            (starts_with(start, "#!") || !(is_earlier_export || is_own_output(start))));
}

trace_status destination_check_file(const char *name, bool is_earlier_export)
{
    struct destination destination;
    struct file_start start;
    destination_resolve(name, &destination);
    if (!destination.is_file)
        return TRACE_OK;
    read_start(destination.path, &start);
    if (is_program(&start, is_earlier_export))
        return trace_fail("%s is executable, and may be a program: name another output with -o",
                          name);
    bool may_be_trace = start.size < 0 ||
                        (!is_earlier_export && is_part_of_paraver_trace(destination.path, &start));
    for (int i = 0; i < start.size; i++)
        may_be_trace |= start.bytes[i] < ' ' && !isspace(start.bytes[i]);
    if (may_be_trace)
        return trace_fail("%s exists and may be part of a trace: name another output with -o",
                          name);
    /* A folder's trace is found by this suffix, so a further such file would hide it. */
    if (path_ends_in(destination.path, ARCHIVE_ANCHOR_SUFFIX))
        return trace_fail("%s would be taken for a part of a trace: name another output with -o",
                          name);
    return destination_check_place(name);
}
