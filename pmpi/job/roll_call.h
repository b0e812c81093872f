/*
 * Finds out whether every rank has the library. A collective would hang, or meet one of the
 * program's, if some rank had not; so this is done with messages that can be given up on.
 */
#ifndef MPITRACE_JOB_ROLL_CALL_H
#define MPITRACE_JOB_ROLL_CALL_H

#include <stdbool.h>

/* Runs on MPI_COMM_WORLD, before MPI_Init returns. Says what is wrong if it returns false. */
bool roll_call_take(void);

/* Sessions have no communicator to call the roll on. Between these two, a long wait is explained.
 */
void roll_call_watch(void);
void roll_call_unwatch(void);

#endif
