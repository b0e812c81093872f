/*
 * The monitor is a thread that wakes at least once a second, runs the sources' `monitor` hooks and
 * writes a CLOCK record. Those records show how long the rank lived, and let the merger convert and
 * correct the times of a run that was killed.
 */
#ifndef MPITRACE_RECORD_MONITOR_H
#define MPITRACE_RECORD_MONITOR_H

void monitor_start(void);
void monitor_stop(void);

#endif
