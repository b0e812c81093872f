/* What the tracer adds to a call on this machine, from which the report estimates its overhead. */
#ifndef MPITRACE_RECORD_COST_H
#define MPITRACE_RECORD_COST_H

/* Times the records of a typical call, written to nowhere. In nanoseconds. */
unsigned cost_estimate_call(void);

#endif
