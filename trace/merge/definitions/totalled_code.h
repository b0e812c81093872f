/*
 * Finds the regions and sites that a stream's totals name. Rows keep the fields of the records that
 * they stand for, so this asks sites.h as those records would have.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_TOTALLED_CODE_H
#define MPITRACE_MERGE_DEFINITIONS_TOTALLED_CODE_H

#include "trace/journal/totals/state.h"
#include "trace/merge/definitions/sites.h"

/* What is unknown is LOCAL_UNDEFINED. */
struct totalled_code {
    struct entered_code own;
    struct entered_code from; /* the call before, or the region around */
};

/* `tick` tells which library was at an address, if that has changed. */
trace_status totalled_find_call(struct site_finder *finder, const struct totals_site *site,
                                uint64_t tick, struct entered_code *code);

/* A row's longest instance, if it has one, gives a better time than `tick`. */
trace_status totalled_find_code(struct site_finder *finder, enum totals_kind kind,
                                const uint64_t *key, size_t keys, const uint64_t *values,
                                uint64_t tick, struct totalled_code *code);

/* The part of sites_collect() for a stream's totals and stretches. */
trace_status totalled_collect(struct site_finder *finder, const struct journal_stream *stream);

#endif
