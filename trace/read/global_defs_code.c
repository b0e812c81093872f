/* Resolves what describes the program: regions, calling contexts, attributes, metrics and files. */
#include <string.h>

#include "trace/otf2/conventions.h"
#include "trace/read/global_defs.h"
#include "trace/read/wrapper_names.h"
#include "trace/rules/symbol_names.h"

static bool annotates(uint8_t paradigm)
{
    return paradigm == OTF2_PARADIGM_CUDA || paradigm == OTF2_PARADIGM_KOKKOS ||
           paradigm == OTF2_PARADIGM_HIP;
}

/* Its kernels are what a host's thread saw of them, and are named by the user. */
static bool is_our_kokkos(const struct global_defs *globals, const struct global_def *entry)
{
    return entry->code.paradigm == OTF2_PARADIGM_KOKKOS &&
           globals->attributes[ATTRIBUTE_SITE] != NONE;
}

/* They have no roles and no teams, so they tell only that the program runs OpenMP. */
static bool is_eztraces_openmp(const char *name)
{
    static const char *const names[] = {
        "OpenMP parallel",         "OpenMP implicit task", "OpenMP barrier",
        "OpenMP implicit barrier", "OpenMP critical",      "OpenMP acquire mutex",
        "OpenMP Task wait",        "OpenMP Set Lock",      "OpenMP Set Nest Lock"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

/* EZTrace gives MPI functions the user's paradigm. mpitrace does not, and a user may so name a
 * region. */
static enum region_kind region_kind(const struct global_defs *globals,
                                    const struct global_def *entry, const char *name)
{
    bool ours = globals->attributes[ATTRIBUTE_SITE] != NONE;
    if (is_our_kokkos(globals, entry))
        return REGION_MARKED;
    switch (entry->code.paradigm) {
    case OTF2_PARADIGM_MPI:
        return REGION_MPI;
    case OTF2_PARADIGM_COMPILER:
        return REGION_FUNCTION;
    case OTF2_PARADIGM_SAMPLING:
        return REGION_SAMPLED;
    case OTF2_PARADIGM_OPENMP:
        return global_defs_openmp_kind(globals, entry->code.role, name);
    case OTF2_PARADIGM_USER:
        return !ours && function_is_mpi(name)              ? REGION_MPI
               : !ours && is_eztraces_openmp(name)         ? REGION_CONSTRUCT
               : entry->code.role == OTF2_REGION_ROLE_LOOP ? REGION_STEP
                                                           : REGION_MARKED;
    default:
        /* An annotation, such as an NVTX range, is often named after the call that it holds. */
        if (!ours && !annotates(entry->code.paradigm) && function_is_mpi(name))
            return REGION_MPI;
        return entry->code.role == OTF2_REGION_ROLE_FILE_IO ||
                       entry->code.role == OTF2_REGION_ROLE_FILE_IO_METADATA
                   ? REGION_FILE
                   : global_defs_device_region_kind(globals, entry);
    }
}

static bool is_run(const struct global_defs *globals, const struct global_def *region)
{
    return globals->conventions > 1 && region->code.role == OTF2_REGION_ROLE_ARTIFICIAL &&
           strcmp(global_defs_text(globals, region->name), RUN_REGION_NAME) == 0;
}

/* Conventions 1 have the compilers' names for Fortran's procedures and for OpenMP regions. */
static trace_status make_name_readable(struct global_defs *globals, struct region *region)
{
    bool fortran =
        file_is_fortran(region->file) ||
        (!*region->file && (strstr(region->name, "_MOD_") || strcmp(region->name, "MAIN__") == 0));
    if (!fortran && !symbol_is_outlined(region->name))
        return TRACE_OK;
    char *name =
        symbol_readable_name(region->name, NULL, fortran ? LANGUAGE_FORTRAN : LANGUAGE_OTHER);
    uint32_t number;
    trace_status status =
        name ? pool_intern_text(&globals->defs->texts, name, &number) : trace_no_memory();
    free(name);
    TRACE_TRY(status);
    region->name = pool_text(&globals->defs->texts, number);
    return TRACE_OK;
}

/* Some writers define a region once for each rank. `seen` numbers the distinct ones. */
static trace_status add_region(struct global_defs *globals, struct pool *seen,
                               struct global_def *entry)
{
    struct region region = {.name = global_defs_text(globals, entry->name),
                            .file = global_defs_text(globals, entry->code.file),
                            .line = entry->code.line,
                            .id = entry->id};
    region.kind = region_kind(globals, entry, region.name);
    if (globals->conventions == 1 && globals->attributes[ATTRIBUTE_SITE] != NONE &&
        region.kind == REGION_SAMPLED)
        TRACE_TRY(make_name_readable(globals, &region));
    bool by_name = region.kind == REGION_MPI;
    /* These can share a name, and have properties by their ids. */
    bool by_id = region.kind == REGION_FUNCTION || is_our_kokkos(globals, entry);
    /* Equal texts have equal addresses. */
    uint64_t key[] = {(uintptr_t)region.name, region.kind, by_name ? 0 : (uintptr_t)region.file,
                      by_name ? 0 : region.line, by_id ? region.id : 0};
    TRACE_TRY(pool_intern(seen, key, sizeof key, &entry->index));
    if (entry->index < globals->defs->regions.count)
        return TRACE_OK;
    if (by_name) {
        struct function_traits function = function_traits(region.name);
        region.group = function.group;
        region.traits = function.traits;
    }
    return array_push(&globals->defs->regions, region);
}

trace_status global_defs_make_up_region(struct definitions *defs, const char *name,
                                        enum region_kind kind, uint32_t *index)
{
    *index = defs->regions.count;
    return array_push(&defs->regions,
                      (struct region){.name = name, .file = "", .id = NONE, .kind = kind});
}

static trace_status resolve_regions(struct global_defs *globals)
{
    struct pool seen = {0};
    trace_status status = TRACE_OK;
    GLOBAL_DEFS_EACH (entry, globals, DEF_REGION)
        if (is_run(globals, entry))
            entry->index = RUN_REGION;
        else if (status == TRACE_OK)
            status = add_region(globals, &seen, entry);
    pool_free(&seen);
    TRACE_TRY(status);
    TRACE_TRY(global_defs_make_up_region(globals->defs, "(not recorded)", REGION_PAUSE,
                                         &globals->pause_region));
    globals->defs->totalled_region = NONE;
    if (globals->attributes[ATTRIBUTE_TOTALLED] != NONE)
        TRACE_TRY(global_defs_make_up_region(globals->defs, "(totalled)", REGION_PAUSE,
                                             &globals->defs->totalled_region));
    return global_defs_make_up_region(globals->defs, "(unknown)", REGION_MPI,
                                      &globals->unknown_region);
}

/* Cuts the link that closes a circle of parents. Each context is walked once. */
static trace_status cut_circles(struct definitions *defs)
{
    struct context *contexts = defs->contexts.items;
    uint32_t *walk_of;
    TRACE_TRY(allocate_items(walk_of, defs->contexts.count));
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

uint32_t global_defs_context_region(const struct global_defs *globals, uint32_t id)
{
    const struct global_def *context = global_defs_find(globals, DEF_CONTEXT, id);
    if (!context)
        return NONE;
    uint32_t region = global_defs_index(globals, DEF_REGION, context->context.region);
    return region == NONE ? globals->unknown_region : region;
}

static trace_status resolve_contexts(struct global_defs *globals)
{
    struct definitions *defs = globals->defs;
    uint32_t count = 0;
    GLOBAL_DEFS_EACH (entry, globals, DEF_CONTEXT)
        entry->index = count++;
    GLOBAL_DEFS_EACH (entry, globals, DEF_CONTEXT) {
        const struct global_def *line = global_defs_find(globals, DEF_LINE, entry->context.line);
        uint32_t region = global_defs_index(globals, DEF_REGION, entry->context.region);
        TRACE_TRY(
            array_push(&defs->contexts,
                       (struct context){
                           .region = region >= RUN_REGION ? globals->unknown_region : region,
                           .parent = global_defs_index(globals, DEF_CONTEXT, entry->context.parent),
                           .file = line ? global_defs_text(globals, line->code.file) : "",
                           .line = line ? line->code.line : 0,
                           .module = "",
                           .offset = "",
                           .no_line = ""}));
    }
    return cut_circles(defs);
}

/* A kind from a later version is unknown. */
static trace_status read_module_kind(const struct global_defs *globals,
                                     const struct global_def *entry, struct context *context)
{
    const char *kind;
    TRACE_TRY(global_defs_value(globals, entry, &kind));
    for (int i = 0; i < MODULE_KINDS; i++)
        if (strcmp(kind, module_kind_names[i]) == 0)
            context->module_kind = i;
    return TRACE_OK;
}

static trace_status resolve_context_properties(struct global_defs *globals)
{
    GLOBAL_DEFS_EACH (entry, globals, DEF_CONTEXT_PROPERTY) {
        uint32_t index = global_defs_index(globals, DEF_CONTEXT, entry->id);
        if (index == NONE)
            continue;
        struct context *context = &globals->defs->contexts.items[index];
        const char *name = global_defs_text(globals, entry->name);
        if (strcmp(name, PROPERTY_PREFIX PROPERTY_MODULE_KIND) == 0)
            TRACE_TRY(read_module_kind(globals, entry, context));
        const char **field = !strcmp(name, PROPERTY_PREFIX PROPERTY_MODULE)    ? &context->module
                             : !strcmp(name, PROPERTY_PREFIX PROPERTY_OFFSET)  ? &context->offset
                             : !strcmp(name, PROPERTY_PREFIX PROPERTY_NO_LINE) ? &context->no_line
                                                                               : NULL;
        if (field)
            TRACE_TRY(global_defs_value(globals, entry, field));
    }
    return TRACE_OK;
}

static void resolve_attributes(struct global_defs *globals)
{
    for (int i = 0; i < ATTRIBUTE_COUNT; i++) {
        globals->attributes[i] = NONE;
        GLOBAL_DEFS_EACH (entry, globals, DEF_ATTRIBUTE)
            if (!strcmp(global_defs_text(globals, entry->name), attribute_definitions[i].name))
                globals->attributes[i] = entry->id;
    }
}

static void resolve_parameters(struct global_defs *globals)
{
    globals->sample_parameter = globals->totalled_parameter = NONE;
    memset(globals->row_parameters, 0xff, sizeof globals->row_parameters);
    GLOBAL_DEFS_EACH (entry, globals, DEF_PARAMETER) {
        const char *name = global_defs_text(globals, entry->name);
        if (strcmp(name, SAMPLE_PARAMETER_NAME) == 0)
            globals->sample_parameter = entry->id;
        if (strcmp(name, TOTALLED_PARAMETER_NAME) == 0)
            globals->totalled_parameter = entry->id;
        if (strncmp(name, TOTALS_PARAMETER_PREFIX, strlen(TOTALS_PARAMETER_PREFIX)) != 0)
            continue;
        for (int i = 0; i < TOTALS_PARAMETERS; i++)
            if (strcmp(name + strlen(TOTALS_PARAMETER_PREFIX), totals_parameter_names[i]) == 0)
                globals->row_parameters[i] = entry->id;
    }
}

/* Afterwards the members of a class are indexes. */
static trace_status resolve_metrics(struct global_defs *globals)
{
    struct definitions *defs = globals->defs;
    GLOBAL_DEFS_EACH (entry, globals, DEF_METRIC) {
        entry->index = defs->metrics.count;
        struct metric metric = {.name = global_defs_text(globals, entry->name),
                                .unit = global_defs_text(globals, entry->metric.unit),
                                .type = entry->metric.type == OTF2_TYPE_DOUBLE  ? METRIC_REAL
                                        : entry->metric.type == OTF2_TYPE_INT64 ? METRIC_SIGNED
                                                                                : METRIC_UNSIGNED,
                                .exponent = entry->metric.exponent,
                                .binary = entry->metric.base == OTF2_BASE_BINARY,
                                .accumulated = (entry->metric.mode & OTF2_METRIC_VALUE_MASK) ==
                                               OTF2_METRIC_VALUE_ACCUMULATED};
        TRACE_TRY(array_push(&defs->metrics, metric));
    }
    GLOBAL_DEFS_EACH (class, globals, DEF_METRIC_CLASS) {
        for (uint32_t i = 0; i < class->list.size; i++) {
            uint32_t index = global_defs_index(globals, DEF_METRIC, class->list.members[i]);
            class->list.members[i] = index;
            if (index != NONE)
                defs->metrics.items[index].synchronous |= class->list.synchronous;
        }
    }
    return TRACE_OK;
}

/* Files are told apart by name and interface. A handle beneath another would count bytes twice. */
static trace_status add_handle(struct global_defs *globals, struct pool *seen,
                               struct global_def *handle)
{
    if (handle->refers.second != OTF2_UNDEFINED_IO_HANDLE)
        return TRACE_OK;
    const struct global_def *named = global_defs_find(globals, DEF_FILE, handle->refers.first),
                            *paradigm =
                                global_defs_find(globals, DEF_IO_PARADIGM, handle->refers.paradigm);
    struct file file = {global_defs_text(globals, named ? named->name : handle->name),
                        .interface = global_defs_text(globals, paradigm ? paradigm->name : NONE)};
    /* Equal texts have equal addresses. */
    const char *key[] = {file.name, file.interface};
    file.is_of_mpi = !*file.interface || strncmp(file.interface, "MPI", strlen("MPI")) == 0;
    if (strcmp(file.interface, "ISOC") == 0)
        file.interface = "stdio";
    TRACE_TRY(pool_intern(seen, key, sizeof key, &handle->index));
    return handle->index < globals->defs->files.count ? TRACE_OK
                                                      : array_push(&globals->defs->files, file);
}

static trace_status resolve_files(struct global_defs *globals)
{
    struct pool seen = {0};
    trace_status status = TRACE_OK;
    GLOBAL_DEFS_EACH (handle, globals, DEF_HANDLE)
        if (status == TRACE_OK)
            status = add_handle(globals, &seen, handle);
    pool_free(&seen);
    return status;
}

trace_status global_defs_resolve_code(struct global_defs *globals)
{
    resolve_attributes(globals);
    resolve_parameters(globals);
    TRACE_TRY(resolve_regions(globals));
    TRACE_TRY(resolve_contexts(globals));
    TRACE_TRY(resolve_context_properties(globals));
    TRACE_TRY(resolve_metrics(globals));
    return resolve_files(globals);
}
