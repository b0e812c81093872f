/* MPITRACE_FUNCTIONS: chooses instrumented functions by their names in the symbol tables. */
#ifndef MPITRACE_SOURCES_REGIONS_FILTER_H
#define MPITRACE_SOURCES_REGIONS_FILTER_H

#include <stdbool.h>

/* `list` is NULL to keep every function. */
void filter_prepare(const char *list);

/* A slow path. It also drops the functions of mpitrace.h and of the Fortran module. */
bool filter_drops(const void *function);

#endif
