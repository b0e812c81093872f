/* Time that MPI takes once both partners are there. At stake is what an ideal network would save.
 */
#include <math.h>

#include "trace/diagnosis/findings/diagnosis.h"

enum { SMALL_CALL = 4 << 10 };

static const char *remedy(const struct diagnosis *diagnosis, const struct call_row *site)
{
    const struct results *results = diagnosis->results;
    enum mpi_group group = site_region(diagnosis->model, site->site)->group;
    bool collective = group == GROUP_COLLECTIVE || group == GROUP_NEIGHBOURHOOD;
    if (group == GROUP_OTHER || group == GROUP_INIT || group == GROUP_FINALIZE)
        return "Make that call less often.";
    if (collective && site->bytes / diagnosis->ranks < SMALL_CALL * site->calls)
        return "Combine these calls or make fewer, or overlap them with computation.";
    if (!collective && results->between_hosts.bytes > results->within_hosts.bytes)
        return "Most bytes cross between nodes: put partners on one node, send less, or overlap it "
               "with computation.";
    return "Send less, or overlap it with computation through nonblocking calls.";
}

trace_status find_transfer(struct diagnosis *diagnosis)
{
    const struct call_row *site = diagnosis_busiest_site(diagnosis, ~GROUP_BIT(GROUP_FILE));
    if (!site || !isfinite(diagnosis->results->efficiency.transfer) ||
        !diagnosis_matters(diagnosis, diagnosis->transfer))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct rank_row *row = &diagnosis->results->ranks.items[rank];
        diagnosis->blame[rank] = fdim(row->judged.mpi, row->judged.wait + row->judged.io);
    }
    struct finding *finding = diagnosis_add_finding(diagnosis, "transfer", diagnosis->transfer);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding_locate(finding, diagnosis->model, site->site, site->longest);
    struct words bytes = words_format(" for %s", words_bytes(site->bytes).text);
    return finding_say(finding,
                       "Time in transfer costs %s, which an ideal network would save. The largest "
                       "part is %s, with %s%s. %s",
                       diagnosis_cost(diagnosis, finding->seconds).text,
                       place_call_words(diagnosis->model, site->site).text,
                       words_counted(site->calls, "call").text, site->bytes ? bytes.text : "",
                       remedy(diagnosis, site));
}
