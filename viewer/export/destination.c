#include "viewer/export/destination.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

struct file_start {
    unsigned char bytes[4096];
    int size; /* negative if the file cannot be read */
};

static void read_start(const char *path, struct file_start *start)
{
    struct stat found;
    start->size = 0;
    if (strcmp(path, "-") == 0 || stat(path, &found) != 0 || !S_ISREG(found.st_mode))
        return;
    gzFile file = gzopen(path, "rb");
    start->size = file ? gzread(file, start->bytes, sizeof start->bytes) : -1;
    if (file)
        gzclose(file);
}

bool destination_mentions(const char *path, const char *text)
{
    struct file_start start;
    read_start(path, &start);
    return start.size > 0 && memmem(start.bytes, start.size, text, strlen(text));
}

trace_status destination_open(struct output *output, const char *path, bool is_earlier_export)
{
    static const char paraver[] = "#Paraver";
    struct file_start start;
    read_start(path, &start);
    bool may_be_trace =
        start.size < 0 || (!is_earlier_export && start.size >= (int)strlen(paraver) &&
                           memcmp(start.bytes, paraver, strlen(paraver)) == 0);
    for (int i = 0; i < start.size; i++)
        may_be_trace |= start.bytes[i] < ' ' && !isspace(start.bytes[i]);
    if (may_be_trace)
        return trace_fail("%s exists and may be part of a trace: name another output with -o",
                          path);
    return output_open(output, path);
}
