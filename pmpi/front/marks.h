/*
 * The hooks of -finstrument-functions, which the markers of mpitrace.h call too. Until a thread's
 * first event after the back end is loaded, the front only remembers what that thread has open.
 */
#ifndef MPITRACE_FRONT_MARKS_H
#define MPITRACE_FRONT_MARKS_H

#include "pmpi/front/backend.h"

void marks_connect(const struct backend *loaded);

/* Begins, in the back end, what the calling thread has open from before. */
void marks_replay(void);

#endif
