/*
 * Divides what the kernel counted between two readings of a thread among the calls and the
 * computation that lie between them. With one such piece that is exact. With several, each gets a
 * share by its length and by what pieces like it had where they stood nearly alone.
 */
#ifndef MPITRACE_ANALYSIS_OFF_CPU_SHARES_H
#define MPITRACE_ANALYSIS_OFF_CPU_SHARES_H

#include "trace/analysis/activity.h"
#include "trace/base/keyed_array.h"

enum piece_kind { PIECE_COMPUTE, PIECE_CALL, PIECE_FILE_CALL, PIECE_UNRECORDED, PIECE_KINDS };

/* One call or computation, or all of one activity that are too short to have left the CPU. */
struct usage_piece {
    enum piece_kind kind;
    uint32_t segment; /* that it is, or that it ends */
    bool is_short, is_polling;
    uint64_t ticks;
    uint64_t waiting; /* the part in a wait state, or in OpenMP's waits */
    uint64_t mean,
        slow;      /* if it is many that were totalled: their length, and see off_cpu_totals.h */
    double judged; /* the share of it that is */
    double amounts[USAGE_KINDS], weight;
};

typedef ARRAY(struct usage_piece) piece_array;

/* What lay in the pieces of one activity and about one length. */
struct piece_class {
    double ticks, amounts[USAGE_KINDS];
};

typedef KEYED_ARRAY(struct piece_class) piece_classes;

/* Notes what the longest piece surely had, if it is most of the time. */
trace_status pieces_learn(piece_classes *classes, const piece_array *pieces,
                          const double amounts[USAGE_KINDS]);

/* Sets the pieces' amounts, except for USAGE_OFF_CPU. */
void pieces_share(const piece_classes *classes, piece_array *pieces,
                  const double amounts[USAGE_KINDS]);

static inline double piece_running(const struct usage_piece *piece)
{
    double running = piece->ticks - piece->amounts[USAGE_BLOCKED] - piece->amounts[USAGE_PREEMPTED];
    return running > 0 ? running : 0;
}

#endif
