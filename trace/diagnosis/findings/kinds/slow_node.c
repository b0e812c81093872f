/*
 * Every rank on a few nodes computes longer than the ranks elsewhere, and by about as much. At
 * stake is what the slowest has over the slowest on a sound node.
 */
#include <math.h>

#include "trace/diagnosis/findings/thread_words.h"

static const double SLOWER = 1.15, ALIKE = 1.25;

enum { HOSTS_NAMED = 3 };

/* The computation of a node's ranks, in seconds. */
struct node_load {
    uint32_t ranks;
    double least, most, sum;
};

/* Ranks that run another program say nothing about the speed of this one's. */
static void measure_loads(const struct diagnosis *diagnosis, struct node_load *loads)
{
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        uint32_t host = diagnosis->model->defs.ranks.items[rank].host;
        if (host >= diagnosis->results->hosts.count || !diagnosis_compares(diagnosis, rank))
            continue;
        struct node_load *load = &loads[host];
        double compute = diagnosis_compute(diagnosis, rank);
        load->least = load->ranks++ ? fmin(load->least, compute) : compute;
        load->most = fmax(load->most, compute);
        load->sum += compute;
    }
}

/* The lower median of the nodes' longest computation: at least half the nodes are sound. */
static trace_status typical_compute(const struct node_load *loads, size_t hosts, double *typical)
{
    ARRAY(double) longest = {0};
    TRACE_TRY(array_reserve(&longest, hosts));
    for (size_t host = 0; host < hosts; host++)
        if (loads[host].ranks)
            longest.items[longest.count++] = loads[host].most;
    array_sort(&longest, compare_doubles);
    *typical = longest.count ? longest.items[(longest.count - 1) / 2] : 0;
    array_free(&longest);
    return TRACE_OK;
}

static bool is_slow(const struct node_load *load, double typical)
{
    return load->ranks >= 2 && load->least > SLOWER * typical && load->most <= ALIKE * load->least;
}

struct node_class {
    uint32_t hosts, ranks;
    double compute, most_compute;
    struct words names;
};

static void class_add(struct node_class *class, const struct node_load *load, const char *name)
{
    if (class->hosts++ < HOSTS_NAMED)
        class->names = words_format("%s%s%s", class->names.text, class->hosts > 1 ? "," : "", name);
    class->ranks += load->ranks;
    class->compute += load->sum;
    class->most_compute = fmax(class->most_compute, load->most);
}

static trace_status describe(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct node_class *slow, const struct node_class *sound)
{
    struct costliest_delay delay;
    TRACE_TRY(diagnosis_costliest_delay(diagnosis, finding, NONE, &delay));
    struct words waiting = {""};
    if (delay.row) {
        finding_locate(finding, diagnosis->model, delay.row->wait_site, delay.row->worst);
        waiting = words_format(", which wait in %s",
                               place_call_words(diagnosis->model, finding->site).text);
    }
    struct words more = words_format(" and %u more", slow->hosts - HOSTS_NAMED);
    TRACE_TRY(finding_say(
        finding, "%s %s. All ranks on %s%s (%s) %s %.1fx longer than those elsewhere%s.",
        slow->hosts == 1 ? "A slow node costs" : "Slow nodes cost",
        diagnosis_cost(diagnosis, finding->seconds).text, slow->names.text,
        slow->hosts > HOSTS_NAMED ? more.text : "", finding_ranks(finding).text,
        finding_is_late_by_stalls(diagnosis, finding) ? "take" : "compute",
        slow->compute / slow->ranks / (sound->compute / sound->ranks), waiting.text));
    TRACE_TRY(finding_mention_devices(diagnosis, finding));
    bool of_stalls, of_threads;
    TRACE_TRY(finding_explain_stalls(diagnosis, finding, delay.row, &of_stalls));
    if (finding_is_late_by_io(diagnosis, finding))
        return TRACE_OK;
    TRACE_TRY(finding_explain_lateness(diagnosis, finding, &of_threads));
    if (of_stalls || of_threads)
        return TRACE_OK;
    TRACE_TRY(finding_say(finding,
                          "If their work is the same, run with --exclude=%s and tell your "
                          "administrators; if not, spread it evenly.",
                          slow->names.text));
    return finding_add_thread_loss(diagnosis, finding);
}

static trace_status compare_nodes(struct diagnosis *diagnosis, const struct node_load *loads)
{
    const struct definitions *defs = &diagnosis->model->defs;
    size_t hosts = diagnosis->results->hosts.count;
    double typical;
    TRACE_TRY(typical_compute(loads, hosts, &typical));
    struct node_class slow = {0}, sound = {0};
    for (size_t host = 0; host < hosts; host++)
        if (loads[host].ranks)
            class_add(is_slow(&loads[host], typical) ? &slow : &sound, &loads[host],
                      defs->hosts.items[host]);
    double stake = fdim(diagnosis->most_compute, sound.most_compute);
    if (diagnosis->roles.slowest)
        stake = fmin(stake, fdim(diagnosis->most_compute, roles_floor(&diagnosis->roles)));
    double error = diagnosis->cut_error + diagnosis->most_displaced;
    if (!slow.hosts || sound.compute == 0 ||
        !diagnosis_weigh(diagnosis, "slow_node", estimate_around(stake, error, error),
                         words_format("%s %s",
                                      slow.hosts == 1 ? "the slow node" : "slow nodes such as",
                                      slow.names.text)))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        uint32_t host = defs->ranks.items[rank].host;
        diagnosis->blame[rank] =
            diagnosis_compares(diagnosis, rank) && host < hosts && is_slow(&loads[host], typical);
    }
    diagnosis->imbalance_counted = true;
    diagnosis->imbalance_explained = stake >= diagnosis->imbalance.value;
    struct finding *finding = diagnosis_add_finding(diagnosis, "slow_node", stake);
    return finding ? describe(diagnosis, finding, &slow, &sound) : TRACE_NO_MEMORY;
}

trace_status find_slow_node(struct diagnosis *diagnosis)
{
    if (diagnosis->results->hosts.count < 2)
        return TRACE_OK;
    struct node_load *loads;
    TRACE_TRY(allocate_items(loads, diagnosis->results->hosts.count));
    measure_loads(diagnosis, loads);
    trace_status status = compare_nodes(diagnosis, loads);
    free(loads);
    return status;
}
