#include "viewer/cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/base/order.h"
#include "trace/base/spill/pager.h"

enum { BUFFER_SIZE = 1 << 17 };

static void remember_error(struct output *output)
{
    if (!output->error)
        output->error = errno ? errno : EIO;
}

/* zlib gives the kernel what would fill its buffer as it is, and that may be spilled. */
static ssize_t write_through_zlib(void *cookie, const char *data, size_t size)
{
    struct output *output = cookie;
    size_t most = pager_holds(data) ? BUFFER_SIZE / 2 : size;
    for (size_t at = 0; at < size && !output->error; at += most)
        if (gzfwrite(data + at, earlier(size - at, most), 1, output->file) != 1)
            remember_error(output);
    return output->error ? 0 : (ssize_t)size;
}

/* Returns the descriptor to write to, or -1 and errno. */
static int open_descriptor(struct output *output, const char *path,
                           const struct destination *destination)
{
    struct stat old;
    if (!destination->is_file)
        return destination_open_directly(path, destination);
    bool exists = stat(path, &old) == 0;
    if (!exists && errno != ENOENT)
        return -1;
    int descriptor =
        staging_create_file(&output->staged, output->path, exists ? old.st_mode & 0777 : 0666);
    if (descriptor >= 0 && exists)
        fchmod(descriptor, old.st_mode & 0777); /* whatever the umask */
    return descriptor;
}

static trace_status open_output(struct output *output, const char *path, bool is_earlier_export)
{
    struct destination destination;
    *output = (struct output){0};
    TRACE_TRY(destination_check_file(path, is_earlier_export));
    destination_resolve(path, &destination);
    output->path = strdup(destination.is_file ? destination.path : path);
    if (!output->path)
        return trace_no_memory();
    int descriptor = open_descriptor(output, path, &destination);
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

trace_status output_open(struct output *output, const char *path)
{
    return open_output(output, path, false);
}

trace_status output_open_over_export(struct output *output, const char *path)
{
    return open_output(output, path, true);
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
    if (status == TRACE_OK)
        status = pager_check();
    if (status == TRACE_OK && *output->staged.path &&
        !staging_publish(&output->staged, output->path))
        status = trace_fail("cannot write %s: %s", output->path, strerror(errno));
    staging_discard(&output->staged);
    free(output->path);
    *output = (struct output){0};
    return status;
}

trace_status output_close_all(struct output *outputs, size_t count, trace_status status)
{
    /* Before the step, since a write to a pipe can wait for ever. */
    for (size_t i = 0; i < count; i++) {
        close_streams(&outputs[i]);
        if (status == TRACE_OK)
            status = output_finish(&outputs[i]);
    }
    leftovers_begin_step();
    while (count-- > 0)
        status = output_close(&outputs[count], status);
    leftovers_end_step();
    return status;
}

/* The usual stream gives the kernel a text that is longer than its buffer as it is. */
static ssize_t write_standard_output(void *cookie, const char *data, size_t size)
{
    (void)cookie;
    return file_write(STDOUT_FILENO, data, size) ? (ssize_t)size : 0;
}

trace_status output_replace_stdout(void)
{
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_standard_output});
    if (!stream)
        return trace_no_memory();
    if (isatty(STDOUT_FILENO))
        setlinebuf(stream);
    stdout = stream;
    return TRACE_OK;
}
