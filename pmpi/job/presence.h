/*
 * Checks that every rank has the library. A collective would hang, or match one of the program's,
 * if some rank had not; so this is done with messages that can time out.
 */
#ifndef MPITRACE_JOB_PRESENCE_H
#define MPITRACE_JOB_PRESENCE_H

#include <stdbool.h>

/* Runs on MPI_COMM_WORLD, before MPI_Init returns. Prints what is wrong if it returns false. */
bool presence_check(void);

/*
 * With sessions there is no communicator to check on. Instead, a warning is printed if more than
 * the timeout passes between these two calls.
 */
void presence_start_timer(void);
void presence_stop_timer(void);

#endif
