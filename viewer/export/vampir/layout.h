/*
 * The numbers in a cut. Ranks, locations, processes, communicators, windows and metrics that remain
 * are numbered from 0 without gaps, as OTF2's readers need; other definitions keep their ids.
 * What does not remain has the number NONE, which is also OTF2's "undefined".
 */
#ifndef MPITRACE_EXPORT_VAMPIR_LAYOUT_H
#define MPITRACE_EXPORT_VAMPIR_LAYOUT_H

#include <otf2/otf2.h>

#include "trace/model/definitions.h"

struct cut;

struct cut_group {
    uint32_t *positions; /* each member's place among those that remain */
    uint32_t size, remaining;
    OTF2_Paradigm paradigm;
    bool is_self, global;
};

struct cut_comm {
    uint32_t groups[2]; /* indexes; the second is NONE unless it was an intercommunicator */
};

struct cut_layout {
    /* The new numbers, by the original's ids. */
    struct map locations, processes, comms, windows, metrics;

    ARRAY(struct cut_group) groups;
    struct map group_indexes;             /* by id */
    struct map worlds;                    /* the group of all its locations, by paradigm */
    ARRAY(struct cut_comm) comm_groups;   /* by new number */
    ARRAY(OTF2_CommRef) comms_of_windows; /* the original's ids, by new number */
    uint32_t free_string, free_context, free_region; /* the first ids above the original's */
    trace_status status;
};

static inline uint32_t renumbered(const struct map *renumbering, uint64_t id)
{
    uint64_t number = map_get(renumbering, id);
    return number == MAP_ABSENT ? NONE : number;
}

/* `location` is an index of the original's definitions. */
bool layout_keeps_location(const struct cut *cut, uint32_t location);

/* What a member of a group of that type becomes. */
uint32_t layout_member(const struct cut *cut, OTF2_GroupType type, OTF2_Paradigm paradigm,
                       uint64_t member);

/* Whether a group has members left. An intercommunicator with one such side becomes a plain one. */
bool layout_side_remains(const struct cut_layout *layout, OTF2_GroupRef group);

/* A peer or a root that `rank` names in a communicator. */
struct cut_peer {
    uint32_t number; /* as the cut names it, or NONE */
    uint32_t rank;   /* its world rank in the original; NONE outside MPI */
};

struct cut_peer layout_peer(const struct cut *cut, uint32_t rank, OTF2_CommRef comm,
                            uint32_t member);

/* Returns false if the root does not remain. */
bool layout_root(const struct cut *cut, uint32_t rank, OTF2_CommRef comm, uint32_t *root);

/* The original's communicator of a window that remains, or NONE. */
OTF2_CommRef layout_window_comm(const struct cut_layout *layout, OTF2_RmaWinRef window);

/* Renumbers a value that refers to a definition. Returns false if that does not remain. */
bool layout_value(const struct cut_layout *layout, OTF2_Type type, OTF2_AttributeValue *value);

void layout_free(struct cut_layout *layout);

#endif
