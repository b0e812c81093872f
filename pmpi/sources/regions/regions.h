/*
 * The source of the program's own regions: the markers of mpitrace.h, and the functions of code
 * built with -finstrument-functions. The front catches both, and passes them on as marks.
 */
#ifndef MPITRACE_SOURCES_REGIONS_REGIONS_H
#define MPITRACE_SOURCES_REGIONS_REGIONS_H

#include "pmpi/front/backend.h"

/* Call before the first thread is registered. */
void regions_connect(const struct front_services *front);

/* The front lets no second mark in while a thread is in this function. */
void regions_mark(enum mark_kind kind, const void *subject);

#endif
