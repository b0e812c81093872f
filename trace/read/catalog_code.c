/* Resolves what describes the program: regions, calling contexts, attributes, metrics and files. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "trace/read/catalog.h"

/* The first pattern that matches wins. They see the name without "MPI_" and without a final "_c".
 */
static const struct {
    const char *patterns;
    enum mpi_group group;
} mpi_groups[] = {
    {"@(init|init_thread|session_init)", GROUP_INIT},
    {"@(finalize|session_finalize)", GROUP_FINALIZE},
    {"file_*", GROUP_FILE},
    {"wait?(all|any|some)", GROUP_WAIT},
    {"@(test?(all|any|some)|request_get_status*|parrived|win_test)", GROUP_TEST},
    {"?(m)probe", GROUP_PROBE},
    {"i?(m)probe", GROUP_IPROBE},
    {"?(i)neighbor_*", GROUP_NEIGHBOURHOOD},
    {"@(win_*|?(r)@(put|get|accumulate|get_accumulate)|fetch_and_op|compare_and_swap)",
     GROUP_ONE_SIDED},
    {"@(?(i)?([bsrmp])@(send|recv)*|start?(all)|pready*)", GROUP_POINT_TO_POINT},
    {"?(i)@(barrier|bcast|?(all)gather*|scatter*|alltoall*|?(all)reduce|reduce_scatter*|?(ex)scan)?"
     "(_init)",
     GROUP_COLLECTIVE},
};

static void classify_mpi(struct region *region)
{
    char name[64];
    size_t length = snprintf(name, sizeof name, "%s", region->name + strlen("MPI_"));
    if (length > 2 && length < sizeof name && !strcmp(name + length - 2, "_c"))
        name[length - 2] = '\0';
    const int flags = FNM_EXTMATCH | FNM_CASEFOLD;
    region->synchronous = !fnmatch("?(i)ssend", name, flags);
    for (size_t i = 0; i < COUNT_OF(mpi_groups) && region->group == GROUP_OTHER; i++)
        if (!fnmatch(mpi_groups[i].patterns, name, flags))
            region->group = mpi_groups[i].group;
}

static bool named_like_mpi(const char *name)
{
    return !strncasecmp(name, "MPI_", strlen("MPI_"));
}

/* EZTrace gives MPI functions the user's paradigm. mpitrace does not, and a user may so name a
 * region. */
static enum region_kind region_kind(const struct catalog *catalog, const struct entry *entry,
                                    const char *name)
{
    bool ours = catalog->attributes[ATTRIBUTE_SITE] != NONE;
    switch (entry->code.paradigm) {
    case OTF2_PARADIGM_MPI:
        return REGION_MPI;
    case OTF2_PARADIGM_COMPILER:
        return REGION_FUNCTION;
    case OTF2_PARADIGM_SAMPLING:
        return REGION_SAMPLED;
    case OTF2_PARADIGM_USER:
        return !ours && named_like_mpi(name)               ? REGION_MPI
               : entry->code.role == OTF2_REGION_ROLE_LOOP ? REGION_STEP
                                                           : REGION_MARKED;
    default:
        return named_like_mpi(name) ? REGION_MPI : REGION_OTHER;
    }
}

/* Some writers define a region once for each rank. `seen` numbers the distinct ones. */
static trace_status add_region(struct catalog *catalog, struct pool *seen, struct entry *entry)
{
    struct region region = {.name = catalog_text(catalog, entry->name),
                            .file = catalog_text(catalog, entry->code.file),
                            .line = entry->code.line,
                            .id = entry->id};
    region.kind = region_kind(catalog, entry, region.name);
    bool by_name = region.kind == REGION_MPI;
    /* Equal texts have equal addresses. Instrumented functions have properties by their ids. */
    uint64_t key[] = {(uintptr_t)region.name, region.kind, by_name ? 0 : (uintptr_t)region.file,
                      by_name ? 0 : region.line, region.kind == REGION_FUNCTION ? region.id : 0};
    TRACE_TRY(pool_intern(seen, key, sizeof key, &entry->index));
    if (entry->index < catalog->defs->regions.count)
        return TRACE_OK;
    if (by_name && named_like_mpi(region.name))
        classify_mpi(&region);
    return array_push(&catalog->defs->regions, region);
}

static trace_status make_up_region(struct definitions *defs, const char *name,
                                   enum region_kind kind, uint32_t *index)
{
    *index = defs->regions.count;
    return array_push(&defs->regions,
                      (struct region){.name = name, .file = "", .id = NONE, .kind = kind});
}

static trace_status resolve_regions(struct catalog *catalog)
{
    struct pool seen = {0};
    trace_status status = TRACE_OK;
    CATALOG_EACH (entry, catalog, ENTRY_REGION)
        if (status == TRACE_OK)
            status = add_region(catalog, &seen, entry);
    pool_free(&seen);
    TRACE_TRY(status);
    TRACE_TRY(
        make_up_region(catalog->defs, "(not recorded)", REGION_PAUSE, &catalog->pause_region));
    return make_up_region(catalog->defs, "(unknown)", REGION_MPI, &catalog->unknown_region);
}

/* Cuts the link that closes a circle of parents. Each context is walked once. */
static trace_status cut_circles(struct definitions *defs)
{
    struct context *contexts = defs->contexts.items;
    uint32_t *walk_of = calloc(defs->contexts.count + 1, sizeof *walk_of);
    if (!walk_of)
        return trace_no_memory();
    for (uint32_t start = 0; start < defs->contexts.count; start++) {
        for (uint32_t at = start; at != NONE && !walk_of[at]; at = contexts[at].parent) {
            walk_of[at] = start + 1;
            if (contexts[at].parent != NONE && walk_of[contexts[at].parent] == start + 1)
                contexts[at].parent = NONE;
        }
    }
    free(walk_of);
    return TRACE_OK;
}

static trace_status resolve_contexts(struct catalog *catalog)
{
    struct definitions *defs = catalog->defs;
    uint32_t count = 0;
    CATALOG_EACH (entry, catalog, ENTRY_CONTEXT)
        entry->index = count++;
    CATALOG_EACH (entry, catalog, ENTRY_CONTEXT) {
        const struct entry *line = catalog_find(catalog, ENTRY_LINE, entry->context.line);
        uint32_t region = catalog_index(catalog, ENTRY_REGION, entry->context.region);
        TRACE_TRY(array_push(
            &defs->contexts,
            (struct context){region == NONE ? catalog->unknown_region : region,
                             catalog_index(catalog, ENTRY_CONTEXT, entry->context.parent),
                             line ? catalog_text(catalog, line->code.file) : "",
                             line ? line->code.line : 0, "", "", ""}));
    }
    return cut_circles(defs);
}

static trace_status resolve_context_properties(struct catalog *catalog)
{
    CATALOG_EACH (entry, catalog, ENTRY_CONTEXT_PROPERTY) {
        uint32_t index = catalog_index(catalog, ENTRY_CONTEXT, entry->id);
        if (index == NONE)
            continue;
        struct context *context = &catalog->defs->contexts.items[index];
        const char *name = catalog_text(catalog, entry->name);
        const char **field = !strcmp(name, "mpitrace::module")    ? &context->module
                             : !strcmp(name, "mpitrace::offset")  ? &context->offset
                             : !strcmp(name, "mpitrace::no_line") ? &context->no_line
                                                                  : NULL;
        if (field)
            TRACE_TRY(catalog_value(catalog, entry, field));
    }
    return TRACE_OK;
}

static void resolve_attributes(struct catalog *catalog)
{
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        catalog->attributes[i] = NONE;
        CATALOG_EACH (entry, catalog, ENTRY_ATTRIBUTE)
            if (!strcmp(catalog_text(catalog, entry->name), attribute_definitions[i].name))
                catalog->attributes[i] = entry->id;
    }
}

/* Afterwards the members of a class are indexes. */
static trace_status resolve_metrics(struct catalog *catalog)
{
    struct definitions *defs = catalog->defs;
    CATALOG_EACH (entry, catalog, ENTRY_METRIC) {
        entry->index = defs->metrics.count;
        struct metric metric = {.name = catalog_text(catalog, entry->name),
                                .description = catalog_text(catalog, entry->metric.description),
                                .unit = catalog_text(catalog, entry->metric.unit),
                                .type = entry->metric.type == OTF2_TYPE_DOUBLE  ? METRIC_REAL
                                        : entry->metric.type == OTF2_TYPE_INT64 ? METRIC_SIGNED
                                                                                : METRIC_UNSIGNED,
                                .exponent = entry->metric.exponent,
                                .binary = entry->metric.base == OTF2_BASE_BINARY,
                                .accumulated = (entry->metric.mode & OTF2_METRIC_VALUE_MASK) ==
                                               OTF2_METRIC_VALUE_ACCUMULATED};
        TRACE_TRY(array_push(&defs->metrics, metric));
    }
    CATALOG_EACH (class, catalog, ENTRY_METRIC_CLASS) {
        for (uint32_t i = 0; i < class->list.size; i++) {
            uint32_t index = catalog_index(catalog, ENTRY_METRIC, class->list.members[i]);
            class->list.members[i] = index;
            if (index != NONE)
                defs->metrics.items[index].synchronous |= class->list.synchronous;
        }
    }
    return TRACE_OK;
}

/* Files are told apart by name. A handle beneath another would count the same bytes twice. */
static trace_status add_handle(struct catalog *catalog, struct pool *seen, struct entry *handle)
{
    if (handle->refers.second != OTF2_UNDEFINED_IO_HANDLE)
        return TRACE_OK;
    const struct entry *file = catalog_find(catalog, ENTRY_FILE, handle->refers.first);
    const char *name = catalog_text(catalog, file ? file->name : handle->name);
    TRACE_TRY(pool_intern_text(seen, name, &handle->index));
    return handle->index < catalog->defs->files.count ? TRACE_OK
                                                      : array_push(&catalog->defs->files, name);
}

static trace_status resolve_files(struct catalog *catalog)
{
    struct pool seen = {0};
    trace_status status = TRACE_OK;
    CATALOG_EACH (handle, catalog, ENTRY_HANDLE)
        if (status == TRACE_OK)
            status = add_handle(catalog, &seen, handle);
    pool_free(&seen);
    return status;
}

trace_status catalog_resolve_code(struct catalog *catalog)
{
    resolve_attributes(catalog);
    TRACE_TRY(resolve_regions(catalog));
    TRACE_TRY(resolve_contexts(catalog));
    TRACE_TRY(resolve_context_properties(catalog));
    TRACE_TRY(resolve_metrics(catalog));
    return resolve_files(catalog);
}
