/*
 * The moments at which detail windows begin. They are multiples of a period after the end of rank
 * 0's MPI_Init, and the period is a power of two that doubles as the run grows. So the moments of
 * two ranks nest, whatever their periods, and the ranks need not communicate. Each is turned into
 * this rank's ticks as it passes, and keeps that value.
 */
#ifndef MPITRACE_BUDGET_GRID_H
#define MPITRACE_BUDGET_GRID_H

#include <stdbool.h>
#include <stdint.h>

#define GRID_NEVER UINT64_MAX

enum { GRID_MOST_POINTS = 64 };

/* In ticks, or GRID_NEVER until they have passed. */
struct grid {
    uint64_t init;        /* within MPI_Init */
    uint64_t start, stop; /* no detail is wanted outside these */
    uint64_t last_call;   /* its end */
    bool is_limited;      /* by a start or a stop */
    uint32_t edition;     /* grows whenever points are dropped */
};

extern __attribute__((visibility("hidden"))) struct grid grid;

/* Nanoseconds are since the end of rank 0's MPI_Init. A `start_ns` of GRID_NEVER waits. */
void grid_open(uint64_t ticks, int64_t now_ns, uint64_t start_ns, uint64_t stop_ns);

/* Notes the moments that have passed. Their ticks are as exact as the calls are frequent. */
void grid_advance(uint64_t ticks, int64_t now_ns);

/* For a grid that waits, right after grid_advance(). */
void grid_start_now(void);

void grid_limit_points(uint32_t most);

/* The first point after that tick, or GRID_NEVER. */
uint64_t grid_next(uint64_t after);

#endif
