#include "viewer/report/thresholds.h"

#include <math.h>
#include <string.h>

#include "viewer/cli/cli.h"
#include "viewer/report/name_match.h"

static const char *const names[FIGURE_COUNT] = {"parallel",
                                                "load_balance",
                                                "communication",
                                                "serialization",
                                                "transfer",
                                                "hybrid",
                                                "openmp",
                                                "openmp_serialization",
                                                "openmp_load_balance",
                                                "openmp_scheduling",
                                                "computation_scalability",
                                                "global"};

static enum efficiency_figure parse_figure(const char *name, size_t length)
{
    for (enum efficiency_figure figure = 0; figure < FIGURE_COUNT; figure++)
        if (name_matches(name, length, names[figure]))
            return figure;
    cli_usage_error("--fail-under knows parallel, load_balance, communication, serialization, "
                    "transfer, hybrid, openmp, openmp_serialization, openmp_load_balance, "
                    "openmp_scheduling, computation_scalability and global, not '%.*s'",
                    (int)length, name);
}

void thresholds_parse(struct thresholds *thresholds, const char *text)
{
    const char *at = text;
    do {
        size_t length = strcspn(at, "=,");
        if (at[length] != '=')
            cli_usage_error("--fail-under takes NAME=VALUE, such as parallel=0.8, not '%s'", text);
        enum efficiency_figure figure = parse_figure(at, length);
        const char *number = at + length + 1;
        char *end;
        double least = strtod(number, &end);
        bool parsed = end != number;
        end += strspn(end, " ");
        if (*end == '%') {
            least /= 100;
            end++;
        }
        if (!parsed || (*end && *end != ',') || !(least >= 0 && least <= 1))
            cli_usage_error("--fail-under takes a fraction up to 1, such as %s=0.8 or %s=80%%, not "
                            "'%s'",
                            names[figure], names[figure], text);
        thresholds->set[figure] = thresholds->any = true;
        thresholds->least[figure] = least;
        at = end;
    } while (*at++);
}

void efficiency_figures(const struct results *results, double figures[FIGURE_COUNT])
{
    const struct efficiency *efficiency = &results->efficiency;
    const struct hybrid_efficiency *hybrid = &results->threads.efficiency;
    figures[FIGURE_PARALLEL] = efficiency->parallel;
    figures[FIGURE_LOAD_BALANCE] = efficiency->load_balance;
    figures[FIGURE_COMMUNICATION] = efficiency->communication;
    figures[FIGURE_SERIALIZATION] = efficiency->serialization;
    figures[FIGURE_TRANSFER] = efficiency->transfer;
    figures[FIGURE_HYBRID] = hybrid->hybrid;
    figures[FIGURE_OPENMP] = hybrid->openmp;
    figures[FIGURE_OPENMP_SERIALIZATION] = hybrid->serialization;
    figures[FIGURE_OPENMP_LOAD_BALANCE] = hybrid->load_balance;
    figures[FIGURE_OPENMP_SCHEDULING] = hybrid->scheduling;
}

trace_status thresholds_check(struct thresholds *thresholds, const char *trace,
                              const double figures[FIGURE_COUNT], const char *doubt)
{
    bool missed = false;
    for (enum efficiency_figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (!thresholds->set[figure] || figures[figure] >= thresholds->least[figure] ||
            (*doubt && isnan(figures[figure])))
            continue;
        if (isnan(figures[figure]))
            return trace_fail("%s gives no figure for %s, so --fail-under cannot check it", trace,
                              names[figure]);
        cli_note("%s: %s is %.4f, under the limit of %g", trace, names[figure], figures[figure],
                 thresholds->least[figure]);
        thresholds->missed = missed = true;
    }
    return thresholds->any && *doubt && !missed
               ? trace_fail("--fail-under cannot check %s. %s", trace, doubt)
               : TRACE_OK;
}
