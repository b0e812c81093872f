/*
 * The sources of events that every back end has, in the order in which their hooks run.
 * pmpi/record/source.h says what a source is.
 */
#ifndef MPITRACE_SOURCES_LIST_H
#define MPITRACE_SOURCES_LIST_H

#include "pmpi/record/source.h"

extern struct source sampling_source, python_source, counters_source, regions_source,
    resources_source, devices_source, constructs_source, openmp_source, io_source;

/* Python follows sampling, so that it can define the functions of the last samples. */
static struct source *const all_sources[THREAD_MOST_SOURCES + 1] = {
    &sampling_source, &python_source,     &counters_source, &regions_source, &resources_source,
    &devices_source,  &constructs_source, &openmp_source,   &io_source,      NULL};

#endif
