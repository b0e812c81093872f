/* MPITRACE_FUNCTIONS: which instrumented functions are recorded, by their names in symbol tables.
 */
#ifndef MPITRACE_INSIDE_FILTER_H
#define MPITRACE_INSIDE_FILTER_H

#include <stdbool.h>

void filter_prepare(void);

/* A slow path. It also drops the functions of mpitrace.h and of the Fortran module. */
bool filter_drops(const void *function);

#endif
