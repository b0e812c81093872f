/* Where in the program a parallel region, a wait or a serial section is. */
#ifndef MPITRACE_DIAGNOSIS_THREAD_PLACES_H
#define MPITRACE_DIAGNOSIS_THREAD_PLACES_H

#include "trace/analysis/thread_results.h"
#include "trace/diagnosis/place.h"

/*
 * The user's line for a construct. `function` is its region's name. If it lies in a library, `via`
 * and `library` say what that line called. Either argument may be NONE.
 */
struct place place_of_construct(const struct model *model, uint32_t region, uint32_t context);

/* "parallel region", "barrier", "critical section", "lock" and so on. */
struct words place_construct_kind(const struct model *model, uint32_t region);

/* "solve.c:31", or for one in a library "dgemm_ at solve.c:31" */
struct words place_construct_line(const struct model *model, uint32_t region, uint32_t context);

/* "the parallel region at solve.c:31", "the barrier in dgemm_ at solve.c:31" */
struct words place_construct_words(const struct model *model, uint32_t region, uint32_t context);

struct place place_of_serial_end(const struct model *model, struct serial_end end);

/*
 * "between MPI_Allreduce at a.c:45 and the parallel region at a.c:31", "before ...", "after ..." or
 * "inside ...". In brief, "between a.c:45 and a.c:31".
 */
struct words place_serial_words(const struct model *model, const struct serial_row *row);
struct words place_serial_brief(const struct model *model, const struct serial_row *row);

#endif
