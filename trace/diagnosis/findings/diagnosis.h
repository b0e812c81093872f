/*
 * What a kind of finding works with. A kind is one function in a file under kinds/, which is
 * named in FINDING_KINDS below. It chooses places among the user's lines, each of which adds up
 * all its paths, and takes its advice from remedies.h.
 *
 * A run's time is its mean computation and three losses: imbalance, serialization and transfer.
 * The particular kinds come first and are attributed their part of a loss, so that the general ones
 * report only the rest. What threads lose is a part of the computation.
 *
 * Where the hosts' clocks may be off, a kind is attributed all that it may cost, and is raised only
 * for what it surely costs. Places are then chosen by what the clocks cannot explain, and a rank is
 * named only if they cannot explain nearly all of its blame.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_DIAGNOSIS_H
#define MPITRACE_DIAGNOSIS_FINDINGS_DIAGNOSIS_H

#include "trace/base/order.h"
#include "trace/diagnosis/findings/estimate.h"
#include "trace/diagnosis/findings/file_losses.h"
#include "trace/diagnosis/findings/findings.h"
#include "trace/diagnosis/findings/health.h"
#include "trace/diagnosis/findings/lost_cpu.h"
#include "trace/diagnosis/findings/placement.h"
#include "trace/diagnosis/findings/roles.h"
#include "trace/diagnosis/findings/stalls.h"
#include "trace/diagnosis/findings/thread_losses.h"
#include "trace/diagnosis/place.h"
#include "trace/diagnosis/remedies.h"

/* Where the quick visits take less than this of the slow ones, only one rank works at a time. */
#define ONE_AT_A_TIME_SHARE 0.02

/* In seconds. A shorter run is too short to judge. */
#define SHORTEST_RUN 0.01

/* Times are seconds, and of the judged part of the run: `run` is its length. */
struct diagnosis {
    const struct model *model;
    const struct results *results;
    struct findings *findings;
    const struct hang *hang;
    uint32_t ranks, recorded_ranks; /* the means are over the second */
    double run, mean_compute, most_compute;
    double cut_error; /* of any amount, where a window or gaps cut the hosts at different times */
    double mean_displaced, most_displaced; /* of a rank's computation, by shifts */
    double longest_rise;                   /* what that may add to most_compute */
    struct roles roles;
    uint32_t compared_ranks; /* among which the imbalance is judged; see diagnosis_compares() */
    double compared_mean;    /* of their computation */
    struct estimate imbalance;
    bool imbalance_explained, imbalance_counted; /* by a finding: wholly, or at all */
    struct rank_placement *placements;           /* by rank */
    struct thread_losses threads;
    struct stalls stalls;
    struct words suspension;  /* the verdict, if the job stood still */
    struct file_losses files; /* which the other amounts here are without, too */
    double lost_cpu;          /* what the other amounts here are without; see lost_cpu.h */
    bool excludes_lost_cpu;   /* there is enough of it to bother */
    /* What is not yet attributed to a finding. Their sum can be better known than either. */
    struct estimate serialization, transfer, communication;
    double untold; /* taken from `transfer`, since the detail does not tell its kind */
    bool serialization_explained; /* by uneven steps */
    double hidden;    /* the most that a cause may cost which the measured times do not show */
    bool estimates;   /* the kind that is called has its cost from a sample of the run */
    double uncertain; /* of the stake that was weighed; zero when a kind is called */
    double *blame;    /* by rank; zero when a kind is called */
    double *uncertain_blame; /* the part of that which the clocks could explain */
};

typedef trace_status finding_kind(struct diagnosis *diagnosis);

/* In the order in which they run. Of two that cost the same, the earlier stays first: a cause
 * before its symptom. */
#define FINDING_KINDS(X)                                                                           \
    X(find_file_io)                                                                                \
    X(find_manager)                                                                                \
    X(find_group_imbalance)                                                                        \
    X(find_slow_node)                                                                              \
    X(find_load_imbalance)                                                                         \
    X(find_late_receivers)                                                                         \
    X(find_slow_io)                                                                                \
    X(find_heavy_polling)                                                                          \
    X(find_communication)                                                                          \
    X(find_slow_call)                                                                              \
    X(find_tiny_messages)                                                                          \
    X(find_unsampled_waiting)                                                                      \
    X(find_uneven_steps)                                                                           \
    X(find_serialization)                                                                          \
    X(find_transfer)                                                                               \
    X(find_crowding)                                                                               \
    X(find_preemption)                                                                             \
    X(find_thread_contention)                                                                      \
    X(find_thread_imbalance)                                                                       \
    X(find_serial_section)                                                                         \
    X(find_thread_overhead)                                                                        \
    X(find_blocked)                                                                                \
    X(find_startup)                                                                                \
    X(find_single_rank_io)                                                                         \
    X(find_leak)                                                                                   \
    X(find_memory_growth)                                                                          \
    X(find_memory_imbalance)

#define DECLARE_FINDING_KIND(function) finding_kind function;
FINDING_KINDS(DECLARE_FINDING_KIND)

static inline double diagnosis_seconds(const struct diagnosis *diagnosis, uint64_t ticks)
{
    return model_seconds(diagnosis->model, ticks);
}

/* Without the rank's waiting for a CPU, and its file I/O. */
static inline double diagnosis_compute(const struct diagnosis *diagnosis, uint32_t rank)
{
    uint64_t ticks = diagnosis->results->ranks.items[rank].judged.compute;
    if (diagnosis->excludes_lost_cpu)
        ticks -= earlier(ticks, lost_cpu_in_computation(diagnosis->results, rank));
    return fdim(diagnosis_seconds(diagnosis, ticks),
                diagnosis->files.taken ? diagnosis->files.taken[rank] : 0);
}

void diagnosis_measure_losses(struct diagnosis *diagnosis);

/* Whether so much of the run, as long as it would be with CPUs enough, is worth a finding. */
bool diagnosis_matters(const struct diagnosis *diagnosis, double seconds);

/* Whether so much of the run is worth a word. */
static inline bool diagnosis_notices(const struct diagnosis *diagnosis, double seconds)
{
    return seconds > diagnosis->run / SLIGHT_PARTS_OF_RUN;
}

/* Whether `transfer` is that and nothing else, once find_communication() has taken its part. */
static inline bool diagnosis_knows_transfer(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    return isfinite(results->efficiency.transfer) ||
           (results->coverage.lacks_sample && !results_lack_ranks(results) &&
            !results->other_worlds.most_ticks);
}

/* Whether a stake matters whatever the clocks. If it only seems to, the finding is withheld. */
bool diagnosis_weigh(struct diagnosis *diagnosis, const char *kind, struct estimate stake,
                     struct words looks_like);

/* At most once for each kind. */
void diagnosis_withhold(struct diagnosis *diagnosis, const char *kind, struct estimate stake,
                        struct words looks_like);

/* "late receivers in MPI_Send at halo.c:41". The site may be NONE. */
struct words diagnosis_at_site(const struct diagnosis *diagnosis, const char *what, uint32_t site);

/* Whether --from or --to leaves out some of the run. */
static inline bool diagnosis_is_cut(const struct model *model)
{
    return model->windowed && (model->begin == model->from || model->end == model->to);
}

/* What is judged, as the words call it. */
static inline const char *diagnosis_extent(const struct model *model)
{
    return diagnosis_is_cut(model) ? "window" : "run";
}

/* The most by which the edges of a window can change an amount of one rank. */
double diagnosis_window_error(const struct diagnosis *diagnosis, uint32_t rank);

/* What to choose places by: a figure less its uncertain part, if the clocks show at all. */
static inline uint64_t diagnosis_certain(const struct diagnosis *diagnosis, uint64_t ticks,
                                         uint64_t uncertain)
{
    return diagnosis->results->uncertainty.noticeable ? ticks - earlier(ticks, uncertain) : ticks;
}

static inline void diagnosis_blame(struct diagnosis *diagnosis, uint32_t rank, uint64_t ticks,
                                   uint64_t uncertain)
{
    diagnosis->blame[rank] += ticks;
    diagnosis->uncertain_blame[rank] += ticks - diagnosis_certain(diagnosis, ticks, uncertain);
}

/* "0.30 s (37% of the run)" */
struct words diagnosis_cost(const struct diagnosis *diagnosis, double seconds);

/* What a kind with this stake takes from the losses: nothing where that does not matter. */
struct estimate diagnosis_claim(const struct diagnosis *diagnosis, struct estimate stake);

/* Takes a claim from serialization and then from transfer, or in the other order. */
void diagnosis_attribute(struct diagnosis *diagnosis, struct estimate claim, struct estimate *first,
                         struct estimate *second);

/*
 * Adds a finding without text or instance, and returns it, or NULL if memory ran out. It
 * gets the ranks that bear at least half the blame of the worst, among those that surely bear some.
 */
struct finding *diagnosis_add_finding(struct diagnosis *diagnosis, const char *kind,
                                      double seconds);

/* Appends a sentence to the text. */
trace_status finding_say(struct finding *finding, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends what to do about a problem at a site's line, and behind a wrapper where. */
trace_status finding_advise(const struct diagnosis *diagnosis, struct finding *finding,
                            uint32_t site, enum problem problem);

/* Appends that what passes for computation may be waiting for a GPU, if the ranks have one. */
trace_status finding_mention_devices(const struct diagnosis *diagnosis, struct finding *finding);

void finding_locate(struct finding *finding, const struct model *model, uint32_t site,
                    struct instance worst);

static inline struct words finding_ranks(const struct finding *finding)
{
    return words_ranks(finding->ranks.items, finding->ranks.count);
}

static inline bool finding_blames(const struct finding *finding, uint32_t rank)
{
    return bsearch(&rank, finding->ranks.items, finding->ranks.count, sizeof rank, compare_indexes);
}

/* The ending of a verb whose subject is the finding's ranks. */
static inline const char *finding_verb_ending(const struct finding *finding)
{
    return finding->ranks.count == 1 ? "s" : "";
}

#define GROUP_BIT(group) (1U << (group))
#define ALL_GROUPS (~0U)

/* The judged time in MPI functions of some groups, less their waiting, summed over the ranks. */
struct estimate diagnosis_busy_time(const struct diagnosis *diagnosis, unsigned groups);

/* The same at one line. */
struct estimate diagnosis_site_busy_time(const struct diagnosis *diagnosis,
                                         const struct call_row *site);

/* The line with the most of that time, or NULL. */
const struct call_row *diagnosis_busiest_site(const struct diagnosis *diagnosis, unsigned groups);

static inline uint64_t diagnosis_delay_cost(const struct diagnosis *diagnosis,
                                            const struct delay_row *row)
{
    return diagnosis_certain(diagnosis, row->direct + row->indirect, row->uncertain);
}

/* The computation by which a finding's ranks cause the most waiting, at a site or with NONE
 * anywhere. */
struct costliest_delay {
    const struct delay_row *row; /* of the worst rank there; NULL if they surely cause little */
    uint32_t ranks;              /* of them that cause waiting there */
    double own, others;          /* the mean time there of those ranks, and of the rest */
};

trace_status diagnosis_costliest_delay(const struct diagnosis *diagnosis,
                                       const struct finding *finding, uint32_t wait_site,
                                       struct costliest_delay *delay);

/*
 * Appends a sentence on the function or region in which a finding's ranks compute longer than the
 * others, if samples or regions explain a good part of the difference. If samples do, `*frame`
 * becomes one of that function's frames, and otherwise NONE.
 */
trace_status finding_name_excess(const struct diagnosis *diagnosis, struct finding *finding,
                                 uint32_t *frame);

#endif
