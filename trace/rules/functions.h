/*
 * What an MPI function does. An OTF2 trace gives only its name, so the tables in functions.c
 * turn names into traits. Nothing that reads a trace should look at a function's name itself.
 */
#ifndef MPITRACE_RULES_FUNCTIONS_H
#define MPITRACE_RULES_FUNCTIONS_H

#include <stdbool.h>

#define FUNCTION_PREFIX "MPI_"

enum mpi_group {
    GROUP_OTHER,
    GROUP_INIT,
    GROUP_FINALIZE,
    GROUP_POINT_TO_POINT,
    GROUP_WAIT,
    GROUP_TEST,
    GROUP_PROBE,
    GROUP_IPROBE,
    GROUP_COLLECTIVE,
    GROUP_NEIGHBOURHOOD,
    GROUP_ONE_SIDED,
    GROUP_FILE,
};

enum function_trait {
    /* Point-to-point. */
    TRAIT_SENDS = 1 << 0,
    TRAIT_RECEIVES = 1 << 1,
    TRAIT_MAKES_REQUEST = 1 << 2, /* it is nonblocking or persistent */
    TRAIT_SYNCHRONOUS = 1 << 3,   /* the send always waits for its receiver */
    /* One-sided. The last four are the calls of general active target synchronisation. */
    TRAIT_ACCESSES_WINDOW = 1 << 4,
    TRAIT_FENCE = 1 << 5,
    TRAIT_OPENS_EXPOSURE = 1 << 6,
    TRAIT_OPENS_ACCESS = 1 << 7,
    TRAIT_CLOSES_ACCESS = 1 << 8,
    TRAIT_CLOSES_EXPOSURE = 1 << 9,
    /* Others. */
    TRAIT_ANY_REQUEST = 1 << 10, /* it returns as soon as one of its requests has completed */
    TRAIT_SUBGROUP = 1 << 11,    /* it is collective over only some ranks of its communicator */
    TRAIT_ABORTS = 1 << 12,
    TRAIT_SESSION = 1 << 13, /* it opens or closes one session, of which there may be more */
    TRAIT_FILE_COLLECTIVE = 1 << 14, /* all ranks that opened the file must call it */
    TRAIT_SPAWNS = 1 << 24,
    TRAIT_JOINS_WORLDS = 1 << 25,   /* it may wait for processes of another MPI_COMM_WORLD */
    TRAIT_DIVIDES_RANKS = 1 << 26,  /* it makes communicators of ranks that the program chooses */
    TRAIT_MOVES_NO_DATA = 1 << 27,  /* of a collective */
    TRAIT_HIDDEN_PARTNER = 1 << 15, /* it may wait for a process that its records do not name */
    TRAIT_FREES_OBJECT = 1 << 16,   /* of its object_kind, which it would otherwise make */
};

/* What a program must give back to MPI. An MPI has fewest of the first three. */
enum object_kind {
    OBJECT_NONE,
    OBJECT_COMMUNICATOR,
    OBJECT_WINDOW,
    OBJECT_FILE,
    OBJECT_REQUEST, /* of a function: a persistent one */
    OBJECT_DATATYPE,
    OBJECT_GROUP,
    OBJECT_KIND_COUNT,
};

/* The traits hold the kind of object that a function makes or frees. */
enum { TRAIT_OBJECT_SHIFT = 17, TRAIT_OBJECT_MASK = 7 };

static inline enum object_kind traits_object(unsigned traits)
{
    return traits >> TRAIT_OBJECT_SHIFT & TRAIT_OBJECT_MASK;
}

struct function_traits {
    enum mpi_group group;
    unsigned traits; /* of enum function_trait */
};

/* In any case of letters, since some tools record the names of the Fortran bindings. */
bool function_is_mpi(const char *name);

/* GROUP_OTHER and no traits for a name that the table lacks. */
struct function_traits function_traits(const char *name);

#endif
