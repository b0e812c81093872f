/*
 * What file I/O outside MPI costs the run: as much as the longest computation would be shorter
 * without it, and the waiting that it causes beyond that. Where that is worth a word, it is taken
 * from the computation, the imbalance and the serialization, so that the other kinds see the rest.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_FILE_LOSSES_H
#define MPITRACE_DIAGNOSIS_FINDINGS_FILE_LOSSES_H

#include "trace/analysis/results.h"
#include "trace/diagnosis/findings/estimate.h"

struct file_losses {
    double *taken; /* from each rank's computation, in seconds; NULL if nothing is */
    struct estimate stake;
    double mean;     /* of the ranks' I/O */
    double in_turns; /* the part of the stake that was serialization */
};

struct diagnosis;

/* After the other losses are measured. Free `taken` whatever the status. */
trace_status file_losses_take(struct diagnosis *diagnosis);

/* A rank's I/O in a segment, which may be all zeros. */
struct io_segment_row file_io_in_segment(const struct results *results, uint32_t rank,
                                         uint32_t segment);

/* Whether I/O is most of the computation that causes some waiting. */
bool file_io_causes_delay(const struct results *results, const struct delay_row *delay);

/* The part of a serial section that is left without its I/O, recorded or told by its stalls. */
double file_losses_spare(const struct diagnosis *diagnosis, const struct serial_row *row);

#endif
