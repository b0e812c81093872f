/*
 * Lets the communicators, windows and files of a run that has too many share definitions. A new
 * object takes the first definition of its family whose last object has been freed, much as an MPI
 * reuses a context id. Everything on the old object was then posted before anything on the new, on
 * every rank, so messages and collectives match as they did.
 *
 * That needs all members of an object to choose alike. They do unless they free in different
 * orders, and checksums tell. Where they do not, each rank gets a definition that no other has, on
 * which nothing matches.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_REUSE_H
#define MPITRACE_MERGE_DEFINITIONS_REUSE_H

#include "trace/base/keyed_array.h"
#include "trace/base/paged_array.h"
#include "trace/merge/definitions/local.h"

enum { REUSE_CHECKSUMS = 1024 };

/* When each object of a member's ranks lived, and its local number. It may outgrow memory. */
struct object_index {
    struct paged_array objects;
    uint64_t checksums[REUSE_CHECKSUMS]; /* by a hash of the members; zero over the whole team */
    bool disagrees[REUSE_CHECKSUMS];
};

/* Free it with paged_free(). */
void reuse_start_index(struct object_index *index, const char *scratch_folder);

/* Reads the calls of an open journal, whose definitions have been read. For one thread. */
trace_status reuse_index_rank(struct object_index *index, struct local_defs *defs,
                              const struct journal *journal);

/* Collective. Returns whether ranks disagree on further objects, and must be defined again. */
bool reuse_find_disagreement(struct object_index *index, const struct team *team);

/* The rest is for reading one rank's definitions. A zeroed chooser is ready. */

struct reused_definition {
    uint64_t free_after; /* a tick */
    uint64_t uses;
};

struct object_family {
    uint64_t objects;
    ARRAY(struct reused_definition) definitions;
};

struct reuse_chooser {
    KEYED_ARRAY(struct object_family) families;
    struct map shared; /* the key of a shared definition, to its local number */
};

struct object {
    enum detail kind;
    uint64_t number;               /* the journal's */
    uint64_t family;               /* the same for objects that may share a definition */
    const struct local_comm *comm; /* its members; NULL if they need not agree */
    uint64_t key;                  /* reuse_choose() may replace it, and sets the rest */
    uint32_t local;                /* LOCAL_UNDEFINED if there is no room for it */
    bool is_new;                   /* the caller must list its definition under `local` */
    bool is_shared;                /* the caller may set it, to share by a `key` of its own */
};

/* Also makes local_find() return `local`. */
trace_status reuse_choose(struct reuse_chooser *chooser, struct local_defs *defs,
                          struct object *object);

/* Makes local_find() return `local` for an object that has no definition of its own. */
trace_status reuse_alias(struct local_defs *defs, enum detail kind, uint64_t number,
                         uint32_t local);

void reuse_free_chooser(struct reuse_chooser *chooser);

#endif
