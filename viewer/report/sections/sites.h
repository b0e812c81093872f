/* The results' call sites, with those that share a source line added up. */
#ifndef MPITRACE_REPORT_SITES_H
#define MPITRACE_REPORT_SITES_H

#include "viewer/report/report.h"

typedef ARRAY(struct call_row) call_rows;

/* A line has several sites if it is reached along several call paths. */
trace_status sites_by_line(const struct report *report, call_rows *lines);

#endif
