#include "trace/merge/definitions/tail_calls.h"

#include <string.h>

#include "trace/rules/functions.h"

static const struct symbol_frame *last_frame(const struct source_lines *lines,
                                             const struct resolved_address *route)
{
    return &lines->frames.items[route->first_frame + route->frames - 1];
}

/* In any binding, and with what PMPI and linkers put in front. */
static bool is_named_like_mpi(const char *name)
{
    return strcasestr(name, "mpi_") || strcasestr(name, "mpix_") || strstr(name, "MPI::") == name;
}

static bool is_named_like_openmp(const char *name)
{
    return strstr(name, "GOMP_") || strstr(name, "__kmpc_") == name || strstr(name, "omp_") == name;
}

static bool reaches(const struct source_lines *lines, const struct resolved_address *route,
                    const struct unified_def *site, const struct symbol_frame *next)
{
    const struct symbol_frame *last = last_frame(lines, route);
    if (last->name == SYMBOL_NO_TEXT)
        return false;
    const char *name = pool_text(&lines->texts, last->name);
    if (!next && site->fields[3] & SITE_CALLS_OPENMP)
        return route->end == ROUTE_ELSEWHERE && is_named_like_openmp(name);
    if (!next)
        return route->end == ROUTE_ELSEWHERE ? is_named_like_mpi(name)
                                             : strstr(name, FUNCTION_PREFIX) == name;
    return last->name == next->name ||
           (last->linkage_name != SYMBOL_NO_TEXT &&
            (last->linkage_name == next->linkage_name || last->linkage_name == next->name));
}

/* The one route with tail calls that leads to `next` or may do so. NULL if there are several. */
static const struct resolved_address *only_route(const struct source_lines *lines,
                                                 const struct unified_def *site,
                                                 const struct symbol_frame *next)
{
    const struct resolved_address *found = NULL, *route;
    for (uint32_t number = 1; (route = source_lines_find_route(lines, site, number)); number++) {
        if (route->end == ROUTE_GOES_ON && !reaches(lines, route, site, next))
            continue;
        if (found)
            return NULL;
        found = route;
    }
    return found;
}

struct missing_frames tail_calls_find(const struct source_lines *lines,
                                      const struct unified_def *site,
                                      const struct symbol_frame *next)
{
    const struct resolved_address *direct = source_lines_find_route(lines, site, 0);
    if (!direct || reaches(lines, direct, site, next))
        return (struct missing_frames){0};
    const struct resolved_address *route = only_route(lines, site, next);
    /* clang does not describe its calls of the runtime, so another route proves nothing. */
    if (!route || (site->fields[3] & SITE_CALLS_OPENMP && !reaches(lines, route, site, next)))
        route = direct;
    const struct symbol_frame *last = last_frame(lines, route);
    struct missing_frames missing = {&lines->frames.items[route->first_frame], route->frames - 1,
                                     NULL};
    if (last->name == SYMBOL_NO_TEXT || reaches(lines, route, site, next))
        return missing;
    if (route->end == ROUTE_ELSEWHERE)
        missing.elsewhere = last;
    else
        missing.count++;
    return missing;
}
