#include "trace/base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"

int scratch_open(const char *folder)
{
    char path[PATH_MAX];
    file_join(path, folder, "scratch-XXXXXX");
    return mkostemp(path, O_CLOEXEC);
}

/* Without /proc the name is not known, and the file goes with its folder. */
void scratch_close(int file)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    bool has_name = readlink(link, path, sizeof path - 1) > 0;
    close(file);
    if (has_name)
        unlink(path);
}

trace_status scratch_fail(const char *folder)
{
    return trace_fail("cannot use a scratch file in %s: %s", folder, strerror(errno));
}
