/*
 * What to advise, in terms that the author of a call can act on. Whoever calls MPI, also through
 * wrappers of their own, is told about MPI. Whoever calls a library is told about that library, and
 * never to change MPI calls that the library makes.
 */
#ifndef MPITRACE_DIAGNOSIS_REMEDIES_H
#define MPITRACE_DIAGNOSIS_REMEDIES_H

#include "trace/diagnosis/words.h"
#include "trace/model/model.h"

enum problem {
    PROBLEM_UNEVEN_WORK,
    PROBLEM_UNEVEN_WORK_PERHAPS, /* in a library, or else in the user's code */
    PROBLEM_UNEVEN_STEPS,
    PROBLEM_NOISE,
    PROBLEM_ONE_AT_A_TIME,
    PROBLEM_LATE_MESSAGE,
    PROBLEM_LATE_RECEIVER,
    PROBLEM_LATE_RECEIVER_OF_REQUEST, /* the send is nonblocking already */
    PROBLEM_POLLING,
    PROBLEM_POLLING_FOR_PARTNER,
    PROBLEM_TINY_MESSAGES,
    PROBLEM_FREQUENT_CALL,
    PROBLEM_SINGLE_CALL,
    PROBLEM_ON_ONE_RANK,
    PROBLEM_HIDDEN_PARTNER,
    PROBLEM_STUCK,
    PROBLEM_STUCK_IN_IO,
    PROBLEM_SMALL_COLLECTIVES,
    PROBLEM_SMALL_MESSAGES,
    PROBLEM_WINDOW_SYNCHRONISATION,
    PROBLEM_BYTES,
    PROBLEM_BYTES_OF_REQUEST, /* the calls are nonblocking already */
    PROBLEM_BYTES_ONCE,
    PROBLEM_BYTES_BETWEEN_NODES,
    PROBLEM_IO_OVERHEAD,
    PROBLEM_IO_SLOW_CALL,
    PROBLEM_IO_SMALL_INDEPENDENT,
    PROBLEM_IO_SMALL_COLLECTIVE,
    PROBLEM_IO_ON_ONE_RANK,
    PROBLEM_IO_OUTSIDE_MPI, /* only libraries that do such I/O have a remedy */
    PROBLEM_IO_ONE_AGGREGATOR,
    PROBLEM_IO_BYTES,
    PROBLEM_ALL_SEND,
    PROBLEM_ALL_RECEIVE,
    /* Of threads. */
    PROBLEM_UNEVEN_THREADS,
    PROBLEM_UNEVEN_BEFORE_BARRIER,
    PROBLEM_ONE_THREAD_WORKS,
    PROBLEM_SMALL_TEAM,
    PROBLEM_FEW_TASKS,
    PROBLEM_SERIAL_SECTION,
    PROBLEM_CRITICAL,
    PROBLEM_LOCK,
    PROBLEM_ATOMIC,
    PROBLEM_ORDERED,
    PROBLEM_TINY_REGIONS,
    PROBLEM_FREQUENT_BARRIERS,
    PROBLEM_TINY_TASKS,
    PROBLEM_FEWER_THREADS,
};

/* Whole sentences, or nothing. The site may be NONE, which counts as a call of MPI. */
const char *remedy_for(const struct model *model, uint32_t site, enum problem problem);

/* The same for a problem of threads in a library's code, or with NULL in the user's. */
const char *remedy_for_threads(const char *library, enum problem problem);

/* Where a path leaves the user's code for the last time. */
struct library_call {
    uint32_t caller;      /* the user's frame, a wrapper too; NONE if the path has none */
    const char *library;  /* that it called; NULL if there is none but MPI */
    const char *function; /* that it called there; NULL too if that has no symbol */
};

struct library_call library_call_of_site(const struct model *model, uint32_t site);

/* Whether a library chose a site's MPI call. One that only binds MPI to a language does not. */
bool site_is_chosen_by_library(const struct model *model, uint32_t site);

/* Whether a site is a message out of which such a binding makes a collective. */
bool site_serves_collective(const struct model *model, uint32_t site);

/* How to get lines in a site's library, as a sentence after a space, if it may be the user's. */
struct words remedy_lines_words(const struct model *model, uint32_t site);

/*
 * Where to act behind the user's own wrapper, as a sentence after a space: " The call of MPI_Send
 * is at comm.c:6, in exchange." Empty if the site's line makes that call itself.
 */
struct words remedy_place_words(const struct model *model, uint32_t site);

/* Whether the user's own nonblocking calls end there, so that it is no advice to use such. */
bool site_completes_requests(const struct model *model, uint32_t site);

#endif
