/*
 * The hooks of -finstrument-functions, which the markers of mpitrace.h call too. Each call goes to
 * the back end as a mark. Until that is loaded, the front only remembers what each thread has open.
 */
#ifndef MPITRACE_FRONT_MARKS_H
#define MPITRACE_FRONT_MARKS_H

#include "pmpi/front/backend.h"

void marks_connect(const struct backend *loaded);

/* Begins, in the back end, what the calling thread has open from before. */
void marks_replay(void);

#endif
