#include "pmpi/sources/regions/filter.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <string.h>

#include "pmpi/record/guest.h"
#include "pmpi/record/settings.h"
#include "trace/symbols/symbols.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool patterns, texts;
static bool keeps_only_named;
static struct map modules_read;
static struct map symbols; /* a function's address to its name, in a file that stays mapped */

static bool is_exclusion(const char *pattern)
{
    return *pattern == '-' || *pattern == '!';
}

static void add_pattern(const char *pattern)
{
    uint32_t number;
    pool_intern_text(&patterns, pattern, &number);
    keeps_only_named |= !is_exclusion(pattern);
}

void filter_prepare(const char *list)
{
    settings_each_name(list, add_pattern);
}

/* A pattern may leave out namespaces and modules, and the underscore that Fortran appends. */
static bool matches(const char *pattern, const char *name)
{
    size_t length = strlen(name);
    char *bare = strndup(name, length - (length && name[length - 1] == '_'));
    bool found = fnmatch(pattern, name, FNM_CASEFOLD) == 0;
    for (const char *part = bare; part && !found;) {
        found = fnmatch(pattern, part, FNM_CASEFOLD) == 0;
        part = strstr(part, "::");
        part = part ? part + 2 : NULL;
    }
    free(bare);
    return found;
}

static bool drops_symbol(const char *symbol)
{
    if (strstr(symbol, "mpitrace_"))
        return true;
    struct symbol_frame frame = SYMBOL_UNKNOWN_FRAME;
    if (patterns.list.count)
        symbols_name_frame(&texts, symbol, NULL, &frame);
    const char *name = frame.name == SYMBOL_NO_TEXT ? symbol : pool_text(&texts, frame.name);
    bool is_kept = !keeps_only_named;
    for (size_t i = 0; i < patterns.list.count; i++) {
        const char *pattern = pool_text(&patterns, i);
        if (!matches(pattern + is_exclusion(pattern), name))
            continue;
        if (is_exclusion(pattern))
            return true;
        is_kept = true;
    }
    return !is_kept;
}

bool filter_drops(const void *function)
{
    Dl_info unused;
    struct link_map *module = NULL;
    /* Outside the lock: a constructor that dlopen() runs may be waiting for it. */
    dladdr1(function, &unused, (void **)&module, RTLD_DL_LINKMAP);
    pthread_mutex_lock(&lock);
    uint64_t key = module ? hash_bytes(module->l_addr, module->l_name, strlen(module->l_name)) : 0;
    if (module && map_get(&modules_read, key) == MAP_ABSENT &&
        map_put(&modules_read, key, 0) == TRACE_OK)
        symbols_list_functions(*module->l_name ? module->l_name : "/proc/self/exe", module->l_addr,
                               &symbols);
    uint64_t symbol = map_get(&symbols, (uintptr_t)function);
    bool drops = drops_symbol(symbol == MAP_ABSENT ? "" : (const char *)symbol);
    pthread_mutex_unlock(&lock);
    return drops;
}
