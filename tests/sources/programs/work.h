/* Work whose CPU time the program measures itself. */
#ifndef MPITRACE_SOURCES_PROGRAMS_WORK_H
#define MPITRACE_SOURCES_PROGRAMS_WORK_H

#include <signal.h>
#include <time.h>

#include "../../tracer/programs/program.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline, no_instrument_function))

ALWAYS_INLINE double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Computes for about this long, in the calling function. Returns the CPU time that it took. */
ALWAYS_INLINE double burn(double seconds)
{
    double began = cpu_seconds(), now;
    do {
        for (volatile int i = 0; i < 100000; i = i + 1)
            continue;
    } while ((now = cpu_seconds()) < began + seconds);
    return now - began;
}

/* Ends the run as the variable KILL says: by SIGKILL, or else by MPI_Finalize. */
ALWAYS_INLINE void finish(void)
{
    if (getenv("KILL")) {
        sleep(1); /* the monitor's longest pause */
        raise(SIGKILL);
    }
    MPI_Finalize();
}

#endif
