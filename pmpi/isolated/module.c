/* isolated.so: the tracer's use of other libraries. pmpi/guest/isolated.h says why it is apart. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pmpi/guest/isolated.h"
#include "trace/folder/merge.h"
#include "trace/journal/checksum.h"
#include "trace/symbols/symbols.h"

static void adopt_thread(char **environment)
{
    /* setenv() in the other libc may have freed the array that this one started with. */
    environ = environment;
    /* This sets up <ctype.h> for the thread, which a libc does only for threads that it starts. */
    uselocale(LC_GLOBAL_LOCALE);
}

static trace_status merge(const struct team *team, const char *directory,
                          char remark[TRACE_ERROR_SIZE])
{
    trace_status status = merge_in_job(team, directory);
    snprintf(remark, TRACE_ERROR_SIZE, "%s",
             status == TRACE_OK ? merge_remark_in_job() : trace_error());
    return status;
}

static trace_status pack(const struct team *team, const char *directory, uint32_t node,
                         const char *path, char cause[TRACE_ERROR_SIZE])
{
    trace_status status = merge_pack_in_job(team, directory, node, path);
    snprintf(cause, TRACE_ERROR_SIZE, "%s", trace_error());
    return status;
}

static const char *name_function(const char *path, uint64_t bias, uintptr_t address, bool readable)
{
    static struct map files_read; /* a file's bias, to the hash of its path */
    static struct map symbols;    /* an address, to its name in a file that stays mapped */
    static struct pool texts;
    uint64_t file = hash_bytes(0, path, strlen(path)) >> 1;
    if (map_get(&files_read, bias) != file && map_put(&files_read, bias, file) == TRACE_OK)
        symbols_list_functions(path, bias, &symbols);
    uint64_t known = map_get(&symbols, address);
    const char *symbol = known == MAP_ABSENT ? "" : (const char *)known;
    struct symbol_frame frame = SYMBOL_UNKNOWN_FRAME;
    if (readable)
        symbols_name_frame(&texts, symbol, NULL, &frame);
    return frame.name == SYMBOL_NO_TEXT ? symbol : pool_text(&texts, frame.name);
}

char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

static bool name_type(const char *mangled, char *name, size_t size)
{
    int error;
    char *readable = __cxa_demangle(mangled, NULL, NULL, &error);
    if (!readable)
        return false;
    snprintf(name, size, "%s", readable);
    free(readable);
    return true;
}

__attribute__((visibility("default"))) const struct isolated mpitrace_isolated = {
    journal_checksum, adopt_thread, localtime_r, merge, pack, name_function, name_type};
