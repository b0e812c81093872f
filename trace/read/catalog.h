/*
 * The archive's global definitions as it wrote them, and the way from its ids to the indexes of
 * `struct definitions`. Writers define things in any order, so all are collected before any is
 * resolved.
 */
#ifndef MPITRACE_READ_CATALOG_H
#define MPITRACE_READ_CATALOG_H

#include "trace/base/attributes.h"
#include "trace/read/archive.h"
#include "trace/read/definitions.h"

enum entry_kind {
    ENTRY_STRING,
    ENTRY_ATTRIBUTE,
    ENTRY_NODE,
    ENTRY_PROCESS,
    ENTRY_LOCATION,
    ENTRY_REGION,
    ENTRY_LINE,
    ENTRY_CONTEXT,
    ENTRY_GROUP,
    ENTRY_COMM,
    ENTRY_WINDOW,
    ENTRY_FILE,
    ENTRY_HANDLE,
    ENTRY_METRIC,
    ENTRY_METRIC_CLASS,
    ENTRY_METRIC_INSTANCE,
    /* The id of a property is that of its owner. */
    ENTRY_NODE_PROPERTY,
    ENTRY_PROCESS_PROPERTY,
    ENTRY_CONTEXT_PROPERTY,
    ENTRY_KINDS,
};

struct entry {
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
            bool is_thread;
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
        } refers; /* to groups, a communicator, a file and a parent handle, or a metric class */
        struct {
            int64_t exponent;
            uint32_t description, unit;
            uint8_t mode, type, base;
        } metric;
        struct {
            OTF2_AttributeValue value;
            OTF2_Type type;
        } property;
    };
};

struct catalog {
    struct definitions *defs;
    ARRAY(struct entry) entries[ENTRY_KINDS];
    struct map positions[ENTRY_KINDS];    /* of entries, by id; of two with one id, the later */
    uint32_t attributes[ATTRIBUTE_COUNT]; /* their ids, or NONE */
    uint32_t pause_region, unknown_region;
    uint64_t length; /* of the trace, as declared */
    double sample_seconds;
    trace_status status;
};

/* Fills `catalog->defs`. Free the catalog whatever the status. */
trace_status catalog_read(struct catalog *catalog, const char *anchor);
void catalog_free(struct catalog *catalog);

/* The steps of resolving, in their order. */
trace_status catalog_resolve_code(struct catalog *catalog);
trace_status catalog_resolve_system(struct catalog *catalog);

static inline struct entry *catalog_find(const struct catalog *catalog, enum entry_kind kind,
                                         uint64_t id)
{
    uint64_t position = map_get(&catalog->positions[kind], id);
    return position == MAP_ABSENT ? NULL : &catalog->entries[kind].items[position];
}

static inline uint32_t catalog_index(const struct catalog *catalog, enum entry_kind kind,
                                     uint64_t id)
{
    const struct entry *entry = catalog_find(catalog, kind, id);
    return entry ? entry->index : NONE;
}

/* Empty if the string is not defined. */
const char *catalog_text(const struct catalog *catalog, uint32_t id);

/* A property's value as a text that lasts. */
trace_status catalog_value(const struct catalog *catalog, const struct entry *property,
                           const char **text);

#define CATALOG_EACH(entry_, catalog, kind)                                                        \
    for (size_t at_ = 0; at_ < (catalog)->entries[kind].count; at_++)                              \
        for (struct entry * (entry_) = &(catalog)->entries[kind].items[at_]; (entry_);             \
             (entry_) = NULL)

#endif
