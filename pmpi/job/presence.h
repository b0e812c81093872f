/*
 * The roll call, which checks that every rank has the library. A collective would hang, or match
 * one of the program's, if some rank had not; so this is done with messages that can time out.
 */
#ifndef MPITRACE_JOB_PRESENCE_H
#define MPITRACE_JOB_PRESENCE_H

#include <stdbool.h>

/*
 * Runs on MPI_COMM_WORLD, before MPI_Init returns. However late a rank is, it is true on all or on
 * none. Prints what is wrong if it returns false.
 */
bool presence_check(void);

/* In MPI_Finalize: takes back the receives that a failed check has left. */
void presence_finish(void);

/*
 * With sessions there is no communicator to check on. This sees only the ranks on this host, and
 * prints if it returns false. It warns if the timeout passes before presence_end_wait(), which must
 * follow.
 */
bool presence_begin_wait(int rank);
void presence_end_wait(void);

#endif
