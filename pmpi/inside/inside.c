#include "pmpi/inside/inside.h"

#include "pmpi/inside/counters.h"
#include "pmpi/inside/filter.h"
#include "pmpi/inside/instrumented.h"
#include "pmpi/inside/nest.h"
#include "pmpi/inside/resources.h"
#include "pmpi/inside/sampling/scout.h"
#include "pmpi/record/recorder.h"

void inside_prepare(void)
{
    filter_prepare();
    if (counters_prepare())
        recorder.modes |= RECORDER_DETAILED;
}

void inside_start(const struct team *team)
{
    uint64_t speakers[1 + COUNTERS_MOST];
    const char *troubles[COUNT_OF(speakers)];
    for (size_t i = 0; i < COUNT_OF(speakers); i++) {
        troubles[i] = i == 0 ? scout_start() : counters_refusal(i - 1);
        speakers[i] = troubles[i] ? team->member : team->size;
    }
    team_reduce(team, speakers, COUNT_OF(speakers), TEAM_MIN);
    for (size_t i = 0; i < COUNT_OF(speakers); i++) {
        if (speakers[i] == team->member && team->member == 0)
            guest_say("%s", troubles[i]);
        else if (speakers[i] == team->member)
            guest_say("on rank %u and perhaps others, %s", team->member, troubles[i]);
    }
    if (team->member == 0)
        nest_allow_complaint();
}

void inside_observe(struct stream *monitor, bool on_own_thread)
{
    static struct thread_usage discounted;
    if (on_own_thread) {
        scout_spare_monitor();
        resources_discount_thread(&discounted);
    }
    instrumented_define_unrecorded();
    resources_observe(monitor);
}

void inside_end_thread(struct thread *thread)
{
    nest_end_thread(thread);
    counters_end_thread(thread);
}

void inside_finish(void)
{
    scout_stop();
    instrumented_define_unrecorded();
    resources_finish();
}
