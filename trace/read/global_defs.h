/*
 * The archive's global definitions as it wrote them, and the way from its ids to the indexes of
 * `struct definitions`. Writers define things in any order, so all are collected before any is
 * resolved.
 */
#ifndef MPITRACE_READ_GLOBAL_DEFS_H
#define MPITRACE_READ_GLOBAL_DEFS_H

#include "trace/model/definitions.h"
#include "trace/otf2/archive_reader.h"
#include "trace/otf2/attributes.h"
#include "trace/otf2/totals.h"

/* The index of the region around a thread's run, which the definitions leave out. */
#define RUN_REGION (NONE - 1)

/* Since OTF2 3.2: a paradigm's ranks, as processes. It is turned into a group of locations. */
enum { GROUP_TYPE_COMM_LOCATION_GROUPS = 7 };

enum global_def_kind {
    DEF_STRING,
    DEF_ATTRIBUTE,
    DEF_NODE,
    DEF_PROCESS,
    DEF_LOCATION,
    DEF_REGION,
    DEF_LINE,
    DEF_CONTEXT,
    DEF_GROUP,
    DEF_COMM,
    DEF_WINDOW,
    DEF_FILE,
    DEF_HANDLE,
    DEF_IO_PARADIGM,
    DEF_METRIC,
    DEF_METRIC_CLASS,
    DEF_METRIC_INSTANCE,
    DEF_PARAMETER,
    /* The id of a property is that of its owner. */
    DEF_NODE_PROPERTY,
    DEF_PROCESS_PROPERTY,
    DEF_CONTEXT_PROPERTY,
    DEF_KINDS,
};

struct global_def {
    uint64_t id;
    uint32_t name;  /* a string's id */
    uint32_t index; /* once resolved, or NONE: a rank for a process, a file for a handle */
    union {
        const char *text;
        struct {
            uint32_t parent, creator;
            bool is_process;
        } process;
        struct {
            uint64_t events;
            uint32_t process;
            OTF2_LocationType type;
        } location;
        struct {
            uint32_t file, line;
            uint8_t role, paradigm;
        } code; /* a region or a source line */
        struct {
            uint32_t region, line, parent;
        } context;
        struct {
            uint64_t *members;
            uint32_t size;
            uint8_t type, paradigm;
            bool global, synchronous;
        } list; /* a group or a metric class */
        struct {
            uint32_t first, second;
            uint32_t comm;     /* of a handle: an id and, once resolved, its own index or NONE */
            uint32_t paradigm; /* of a handle */
        } refers; /* to groups, a communicator, a file and a parent handle, or a metric class */
        struct {
            int64_t exponent;
            uint32_t unit;
            uint8_t mode, type, base;
        } metric;
        struct {
            OTF2_AttributeValue value;
            OTF2_Type type;
        } property;
    };
};

/* The owner sets the first two members, and zeroes the rest. */
struct global_defs {
    struct definitions *defs;
    bool lists_resources; /* as locations like any other, and not in `struct process` */
    unsigned conventions; /* the version of ours; 1 also for another tool's trace */
    ARRAY(struct global_def) entries[DEF_KINDS];
    struct map positions[DEF_KINDS];      /* of entries, by id; of two with one id, the later */
    uint32_t attributes[ATTRIBUTE_COUNT]; /* their ids, or NONE */
    uint32_t pause_region, unknown_region;
    uint32_t to_device_region, to_host_region;     /* for copies, if there are devices */
    struct map team_places;                        /* see global_defs_team_index() */
    uint32_t sample_parameter, totalled_parameter; /* their ids, or NONE */
    uint32_t row_parameters[TOTALS_PARAMETERS];    /* likewise */
    uint32_t sampler;                              /* the id of an interrupt generator, or NONE */
    uint64_t length;                               /* of the trace, as declared */
    double sample_seconds;
    trace_status status;
};

/* Fills `globals->defs`. Call global_defs_free() whatever the status. */
trace_status global_defs_read(struct global_defs *globals, const char *anchor);
void global_defs_free(struct global_defs *globals);

/* The steps of resolving, in their order. */
trace_status global_defs_resolve_code(struct global_defs *globals);
trace_status global_defs_resolve_system(struct global_defs *globals);
trace_status global_defs_resolve_devices(struct global_defs *globals);

/* REGION_OTHER unless the region is a device's, or of a device's runtime. */
enum region_kind global_defs_device_region_kind(const struct global_defs *globals,
                                                const struct global_def *region);

trace_status global_defs_make_up_region(struct definitions *defs, const char *name,
                                        enum region_kind kind, uint32_t *index);

static inline struct global_def *global_defs_find(const struct global_defs *globals,
                                                  enum global_def_kind kind, uint64_t id)
{
    uint64_t position = map_get(&globals->positions[kind], id);
    return position == MAP_ABSENT ? NULL : &globals->entries[kind].items[position];
}

static inline uint32_t global_defs_index(const struct global_defs *globals,
                                         enum global_def_kind kind, uint64_t id)
{
    const struct global_def *entry = global_defs_find(globals, kind, id);
    return entry ? entry->index : NONE;
}

/* The index of a calling context's region, or RUN_REGION. NONE if the context is not defined. */
uint32_t global_defs_context_region(const struct global_defs *globals, uint32_t id);

/* Of a region whose paradigm is OpenMP. */
enum region_kind global_defs_openmp_kind(const struct global_defs *globals, uint8_t role,
                                         const char *name);

/* Once the locations have their indexes, and while the groups still have their members. */
trace_status global_defs_resolve_teams(struct global_defs *globals);

/* Of the team that has the communicator with this id, or 0. */
uint32_t global_defs_team_size(const struct global_defs *globals, uint32_t team);

/* A location's place in the team that has the communicator with this id, or NONE. */
uint32_t global_defs_team_index(const struct global_defs *globals, uint32_t team,
                                uint32_t location);

/* Empty if the string is not defined. */
const char *global_defs_text(const struct global_defs *globals, uint32_t id);

/* A property's value as a text that lasts. */
trace_status global_defs_value(const struct global_defs *globals, const struct global_def *property,
                               const char **text);

#define GLOBAL_DEFS_EACH(entry_, globals, kind)                                                    \
    for (size_t at_ = 0; at_ < (globals)->entries[kind].count; at_++)                              \
        for (struct global_def * (entry_) = &(globals)->entries[kind].items[at_]; (entry_);        \
             (entry_) = NULL)

#endif
