#include "trace/diagnosis/devices.h"

#include <math.h>

/* The largest of the three factors' losses. */
static const char *main_loss(const struct device_efficiency *efficiency)
{
    if (efficiency->load_balance < fmin(efficiency->communication, efficiency->orchestration))
        return "Some have far more to do than others.";
    if (efficiency->communication < efficiency->orchestration)
        return "Copies take much of the rest.";
    return "Most of the rest is spent waiting for the host to give them work.";
}

struct words devices_verdict(const struct results *results, double least_efficiency)
{
    const struct device_results *found = &results->devices;
    if (found->ranks.count == 0 || found->efficiency.device >= least_efficiency)
        return (struct words){""};
    if (isnan(found->efficiency.device))
        return words_format("Nothing stands out in MPI, but the time outside it may be waiting for "
                            "a GPU, and the trace does not tell how well that is used.");
    return words_format("Nothing stands out in MPI, but the GPUs run kernels for only %s of their "
                        "time. %s",
                        words_percent(found->efficiency.device).text,
                        main_loss(&found->efficiency));
}
