#include "trace/diagnosis/findings/suspension.h"

#include "trace/diagnosis/findings/diagnosis.h"

trace_status suspension_take(struct diagnosis *diagnosis, struct words *verdict)
{
    const struct model *model = diagnosis->model;
    const struct results *results = diagnosis->results;
    ARRAY(uint32_t) ranks = {0};
    const struct resource_row *longest = NULL;
    double most = 0, in_mpi = 0;
    *verdict = (struct words){""};
    TRACE_TRY(array_reserve(&ranks, results->profile.resources.count));
    for (size_t i = 0; i < results->profile.resources.count; i++) {
        const struct resource_row *row = &results->profile.resources.items[i];
        const struct off_cpu_rank *own = &results->off_cpu.ranks.items[row->rank];
        uint64_t ticks = earlier(model_recorded(model, row->still_from, row->still_until),
                                 own->judged.blocked + own->blocked_in_mpi);
        double seconds = diagnosis_seconds(diagnosis, ticks);
        if (!ticks || !diagnosis_matters(diagnosis, seconds))
            continue;
        ranks.items[ranks.count++] = row->rank;
        in_mpi = fmax(in_mpi, diagnosis_seconds(diagnosis, earlier(ticks, own->blocked_in_mpi)));
        if (seconds > most) {
            most = seconds;
            longest = row;
        }
    }
    if (longest) {
        diagnosis_attribute(diagnosis, estimate_exact(fmin(in_mpi, diagnosis->transfer.value)),
                            &diagnosis->transfer, &diagnosis->serialization);
        *verdict = words_format(
            "%.60s stood still for %s, the tracer's thread too: the job was suspended, or a file "
            "system stalled. That distorts this report. Give --to %.3f or --from %.3f.",
            words_capital(words_ranks(ranks.items, ranks.count)).text,
            diagnosis_cost(diagnosis, most).text, model_moment(model, longest->still_from),
            model_moment(model, longest->still_until));
    }
    array_free(&ranks);
    return TRACE_OK;
}
