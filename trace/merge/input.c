#include "trace/merge/input.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

trace_status input_resolve(const char *trace, const struct merge_driver *driver,
                           struct trace_input *input)
{
    (void)driver;
    struct stat file;
    if (stat(trace, &file) != 0)
        return trace_fail("%s: %s", trace, strerror(errno));
    *input = (struct trace_input){0};
    if (!S_ISDIR(file.st_mode))
        return (input->anchor = strdup(trace)) ? TRACE_OK : trace_no_memory();
    char *pattern;
    if (asprintf(&pattern, "%s/*.otf2", trace) < 0)
        return trace_no_memory();
    glob_t found;
    if (glob(pattern, 0, NULL, &found) == 0)
        input->anchor = strdup(found.gl_pathv[0]);
    globfree(&found);
    free(pattern);
    return input->anchor ? TRACE_OK : trace_fail("%s holds no OTF2 trace", trace);
}

void input_release(const struct team *team, struct trace_input *input)
{
    (void)team;
    free(input->anchor);
    *input = (struct trace_input){0};
}
