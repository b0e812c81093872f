#include "viewer/export/destination.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

struct head {
    unsigned char bytes[4096];
    int size; /* negative if the file cannot be read */
};

static void read_head(const char *path, struct head *head)
{
    struct stat found;
    head->size = 0;
    if (strcmp(path, "-") == 0 || stat(path, &found) != 0 || !S_ISREG(found.st_mode))
        return;
    gzFile file = gzopen(path, "rb");
    head->size = file ? gzread(file, head->bytes, sizeof head->bytes) : -1;
    if (file)
        gzclose(file);
}

bool destination_mentions(const char *path, const char *text)
{
    struct head head;
    read_head(path, &head);
    return head.size > 0 && memmem(head.bytes, head.size, text, strlen(text));
}

trace_status destination_open(struct output *output, const char *path, bool is_earlier_export)
{
    static const char paraver[] = "#Paraver";
    struct head head;
    read_head(path, &head);
    bool precious = head.size < 0 || (!is_earlier_export && head.size >= (int)strlen(paraver) &&
                                      memcmp(head.bytes, paraver, strlen(paraver)) == 0);
    for (int i = 0; i < head.size; i++)
        precious |= head.bytes[i] < ' ' && !isspace(head.bytes[i]);
    if (precious)
        return trace_fail("%s exists and may be part of a trace: name another output with -o",
                          path);
    return output_open(output, path);
}
