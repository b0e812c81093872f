#include "viewer/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "viewer/cli/cli.h"

enum { BUFFER_SIZE = 1 << 17 };

static struct output *volatile unfinished;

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

static void remove_unfinished(int number)
{
    for (const struct output *output = unfinished; output; output = output->next)
        unlink(output->staged.path);
    cli_raise_interrupt(number);
}

static void watch(struct output *output)
{
    output->next = unfinished;
    unfinished = output;
    cli_catch_interrupts(remove_unfinished);
}

static void unwatch(const struct output *output)
{
    for (struct output *volatile *link = &unfinished; *link; link = &(*link)->next) {
        if (*link == output) {
            *link = output->next;
            return;
        }
    }
}

static void remember_error(struct output *output)
{
    if (!output->error)
        output->error = errno ? errno : EIO;
}

static ssize_t write_through_zlib(void *cookie, const char *data, size_t size)
{
    struct output *output = cookie;
    if (!output->error && gzfwrite(data, 1, size, output->file) != size)
        remember_error(output);
    return output->error ? 0 : (ssize_t)size;
}

/* Returns the descriptor to write to, or -1 and errno. */
static int open_descriptor(struct output *output, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0)
        return dup(STDOUT_FILENO);
    if (exists && !S_ISREG(old.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    int descriptor =
        staging_create_file(&output->staged, output->path, exists ? old.st_mode & 0777 : 0666);
    if (descriptor < 0)
        return -1;
    watch(output);
    if (exists)
        fchmod(descriptor, old.st_mode & 0777); /* whatever the umask */
    return descriptor;
}

trace_status output_open(struct output *output, const char *path)
{
    struct stat link;
    bool linked = lstat(path, &link) == 0 && S_ISLNK(link.st_mode);
    char *target = linked ? realpath(path, NULL) : NULL;
    *output = (struct output){.path = target ? target : strdup(path)};
    if (!output->path)
        return trace_no_memory();
    int descriptor = open_descriptor(output, path);
    if (descriptor < 0)
        return output_close(output, trace_fail("cannot write %s: %s", path, strerror(errno)));
    output->file = gzdopen(descriptor, path_ends_in(path, ".gz") ? "wb" : "wbT");
    if (!output->file) {
        close(descriptor);
        return output_close(output, trace_no_memory());
    }
    gzbuffer(output->file, BUFFER_SIZE);
    output->stream = fopencookie(output, "w", (cookie_io_functions_t){.write = write_through_zlib});
    return output->stream ? TRACE_OK : output_close(output, trace_no_memory());
}

static void close_streams(struct output *output)
{
    if (output->stream && fclose(output->stream) != 0)
        remember_error(output);
    if (output->file && gzclose(output->file) != Z_OK)
        remember_error(output);
    output->stream = NULL;
    output->file = NULL;
}

trace_status output_finish(struct output *output)
{
    close_streams(output);
    if (output->error)
        return trace_fail("cannot write %s: %s", output->path, strerror(output->error));
    return TRACE_OK;
}

trace_status output_close(struct output *output, trace_status status)
{
    close_streams(output);
    if (status == TRACE_OK)
        status = output_finish(output);
    if (status == TRACE_OK && *output->staged.path &&
        !staging_publish(&output->staged, output->path))
        status = trace_fail("cannot write %s: %s", output->path, strerror(errno));
    staging_discard(&output->staged);
    unwatch(output);
    free(output->path);
    *output = (struct output){0};
    return status;
}
