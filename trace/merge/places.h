/*
 * The source places of the catalog's sites and functions, each distinct (module, offset) resolved
 * once. A pack carries them, so that it needs none of the run's executables.
 */
#ifndef MPITRACE_MERGE_PLACES_H
#define MPITRACE_MERGE_PLACES_H

#include "trace/base/varint.h"
#include "trace/merge/catalog.h"
#include "trace/symbols/symbols.h"

struct place {
    uint64_t module, offset;
    uint32_t first_frame, frames; /* there is at least one */
    enum symbol_file_state state;
};

/* A zeroed one is empty. */
struct places {
    ARRAY(struct place) list;
    struct map by_address;
    ARRAY(struct symbol_frame) frames;
    struct pool texts;
    bool closed; /* they came from a pack: open no file for those that it lacks */
};

/* Resolves what the catalog holds and `places` does not yet. */
trace_status places_resolve(struct places *places, const struct catalog *catalog);

/* For a site or function that was in the catalog at the last places_resolve(). */
const struct place *places_find(const struct places *places, const struct catalog_entry *entry);

/* Resolves, and sets the catalog's number of each site to the frames on its path. */
trace_status places_measure_depths(struct places *places, struct catalog *catalog);

trace_status places_save(const struct places *places, byte_array *bytes);
trace_status places_load(struct places *places, struct span bytes);

void places_release(struct places *places);

#endif
