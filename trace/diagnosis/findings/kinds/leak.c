/* MPI's objects pile up. That can end a job, or fail its calls, but has none of its time at stake.
 */
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/leaks.h"

trace_status find_leak(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    const struct leak *worst = NULL;
    for (size_t i = 0; i < results->leaks.count; i++) {
        const struct leak *leak = &results->leaks.items[i];
        /* The kinds that run out soonest come first. */
        if (leak->goes_on && (!worst || leak->kind < worst->kind ||
                              (leak->kind == worst->kind && leak->count > worst->count)))
            worst = leak;
    }
    if (!worst)
        return TRACE_OK;
    for (size_t i = 0; i < results->leaks.count; i++)
        if (results->leaks.items[i].kind == worst->kind)
            diagnosis->blame[results->leaks.items[i].rank] = results->leaks.items[i].count;
    struct finding *finding = diagnosis_add_finding(diagnosis, "leak", 0);
    char *advice = finding ? leak_advice(diagnosis->model, worst) : NULL;
    if (!advice)
        return trace_no_memory();
    finding_locate(finding, diagnosis->model, worst->sites[0], (struct instance){0});
    /* MPI has few of these, and makes each more slowly than the last. */
    finding->comes_first = worst->kind <= OBJECT_FILE;
    trace_status status = finding_say(
        finding,
        "%s leak%s MPI's objects: %s%s are never freed, and calls fail once MPI has no more. %s",
        words_capital(finding_ranks(finding)).text, finding_verb_ending(finding),
        finding->ranks.count > 1 ? "on one rank, " : "", leak_count_words(worst).text, advice);
    free(advice);
    return status;
}
