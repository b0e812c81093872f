/*
 * What a kind of finding works with. A kind is one file under kinds/ with one function, which is
 * named in FINDING_KINDS below.
 *
 * A run's time is its mean computation and three losses: imbalance, serialization and transfer.
 * The particular kinds come first and are attributed their part of a loss, so that the general ones
 * report only the rest.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_DIAGNOSIS_H
#define MPITRACE_DIAGNOSIS_FINDINGS_DIAGNOSIS_H

#include "trace/base/order.h"
#include "trace/diagnosis/findings/findings.h"
#include "trace/diagnosis/place.h"

/* Times are seconds, and of the judged part of the run: `run` is its length. */
struct diagnosis {
    const struct model *model;
    const struct results *results;
    struct findings *findings;
    uint32_t ranks, recorded_ranks; /* the means are over the second */
    double run, mean_compute, most_compute;
    double imbalance;
    bool imbalance_explained;
    double serialization, transfer; /* what is not yet attributed to a finding */
    double *blame;                  /* by rank; zero when a kind is called */
};

typedef trace_status finding_kind(struct diagnosis *diagnosis);

/* In the order in which they run. Of two that cost the same, the earlier stays first: a cause
 * before its symptom. */
#define FINDING_KINDS(X)                                                                           \
    X(find_slow_node)                                                                              \
    X(find_load_imbalance)                                                                         \
    X(find_late_receivers)                                                                         \
    X(find_slow_io)                                                                                \
    X(find_heavy_polling)                                                                          \
    X(find_tiny_messages)                                                                          \
    X(find_serialization)                                                                          \
    X(find_transfer)                                                                               \
    X(find_startup)                                                                                \
    X(find_crowding)                                                                               \
    X(find_single_rank_io)                                                                         \
    X(find_memory_growth)                                                                          \
    X(find_memory_imbalance)

#define DECLARE_FINDING_KIND(function) finding_kind function;
FINDING_KINDS(DECLARE_FINDING_KIND)

static inline double diagnosis_seconds(const struct diagnosis *diagnosis, uint64_t ticks)
{
    return model_seconds(diagnosis->model, ticks);
}

/* Whether so much of the run is worth a finding. */
bool diagnosis_matters(const struct diagnosis *diagnosis, double seconds);

/* "0.30 s (37% of the run)" */
struct words diagnosis_cost(const struct diagnosis *diagnosis, double seconds);

/* Takes up to `seconds` from the one loss and then from the other. Returns what it got. */
double diagnosis_attribute(double seconds, double *first, double *second);

/*
 * Adds a finding without text or instance, and returns it, or NULL if memory ran out. It
 * gets the ranks that bear at least half the blame of the worst.
 */
struct finding *diagnosis_add_finding(struct diagnosis *diagnosis, const char *kind,
                                      double seconds);

/* Appends a sentence to the text. */
trace_status finding_say(struct finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void finding_locate(struct finding *finding, const struct model *model, uint32_t site,
                    struct instance worst);

static inline struct words finding_ranks(const struct finding *finding)
{
    return words_ranks(finding->ranks.items, finding->ranks.count);
}

/* The ending of a verb whose subject is the finding's ranks. */
static inline const char *finding_verb_ending(const struct finding *finding)
{
    return finding->ranks.count == 1 ? "s" : "";
}

#define GROUP_BIT(group) (1U << (group))
#define ALL_GROUPS (~0U)

/* The judged time in MPI functions of some groups, less their waiting, summed over the ranks. */
double diagnosis_busy_time(const struct diagnosis *diagnosis, unsigned groups);

/* The site with the most of that time, or NULL. */
const struct call_row *diagnosis_busiest_site(const struct diagnosis *diagnosis, unsigned groups);

/* The computation by which a finding's ranks cause the most waiting, at a site or with NONE
 * anywhere. */
struct costliest_delay {
    const struct delay_row *row; /* of the worst rank there; NULL if they cause none */
    uint32_t ranks;              /* of them that cause waiting there */
    double own, others;          /* the mean time there of those ranks, and of the rest */
};

trace_status diagnosis_costliest_delay(const struct diagnosis *diagnosis,
                                       const struct finding *finding, uint32_t wait_site,
                                       struct costliest_delay *delay);

/*
 * Appends a sentence on the function or region in which a finding's ranks compute longer than the
 * others, if samples or regions explain a good part of the difference.
 */
trace_status finding_name_excess(const struct diagnosis *diagnosis, struct finding *finding);

#endif
