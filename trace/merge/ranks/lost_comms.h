/*
 * Gives a rank the communicators whose definitions it has lost, from their other members. The n-th
 * constructor on a communicator is the same call on all its ranks, and of the communicators that it
 * makes, only one holds this rank. That is certain only for ranks with one thread of calls, before
 * their first gap, and for blocking constructors that are collective over an intracommunicator.
 */
#ifndef MPITRACE_MERGE_RANKS_LOST_COMMS_H
#define MPITRACE_MERGE_RANKS_LOST_COMMS_H

#include "trace/merge/ranks/survey.h"

/* Collective, with an agreed status. */
trace_status lost_comms_recover(struct run_survey *survey);

#endif
