#include "trace/base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"

int scratch_open(const char *folder)
{
    char path[PATH_MAX];
    file_join(path, folder, "scratch-XXXXXX");
    int file = mkostemp(path, O_CLOEXEC);
    if (file >= 0)
        unlink(path);
    return file;
}

trace_status scratch_fail(const char *folder)
{
    return trace_fail("cannot use a scratch file in %s: %s", folder, strerror(errno));
}
