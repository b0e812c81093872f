#include "pmpi/record/functions.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "pmpi/record/settings.h"

static int compare_names(const void *name, const void *function)
{
    return strcmp(name, ((const struct function *)function)->name);
}

struct function *functions_find(const char *name)
{
    return bsearch(name, functions, function_count, sizeof *functions, compare_names);
}

static void exclude(const char *pattern)
{
    bool matched = false;
    for (struct function *function = functions; function < functions + function_count; function++) {
        if (strcasecmp(pattern, function->group) == 0 || strcasecmp(pattern, "all") == 0 ||
            fnmatch(pattern, function->name, FNM_CASEFOLD) == 0 ||
            fnmatch(pattern, strchr(function->name, '_') + 1, FNM_CASEFOLD) == 0)
            function->is_excluded = matched = true;
    }
    if (!matched)
        settings_warn("MPITRACE_EXCLUDE names %s, which is no MPI function or group; ignoring it",
                      pattern);
}

void functions_apply_exclusions(void)
{
    settings_each_name(settings.exclude, exclude);
}
