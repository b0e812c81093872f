/*
 * A thread's open regions and instrumented functions. It turns the program's marks into records
 * that always nest, whatever the order of the marks.
 */
#ifndef MPITRACE_INSIDE_NEST_H
#define MPITRACE_INSIDE_NEST_H

#include "pmpi/record/thread.h"

/* The front lets no second mark in while a thread is in this function. */
void nest_mark(enum mark_kind kind, const void *subject);

/* Lets this rank say, once, that its marks do not match. */
void nest_allow_complaint(void);

void nest_end_thread(struct thread *thread);

#endif
