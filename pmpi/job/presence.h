/*
 * Finds out whether every rank has the library. A collective would hang, or meet one of the
 * program's, if some rank had not; so this is done with messages that can be given up on.
 */
#ifndef MPITRACE_JOB_PRESENCE_H
#define MPITRACE_JOB_PRESENCE_H

#include <stdbool.h>

/* Runs on MPI_COMM_WORLD, before MPI_Init returns. Says what is wrong if it returns false. */
bool presence_check(void);

/* Sessions have no communicator to call the roll on. Between these two, a long wait is explained.
 */
void presence_start_timer(void);
void presence_stop_timer(void);

#endif
