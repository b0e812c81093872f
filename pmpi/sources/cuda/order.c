#include "pmpi/sources/cuda/order.h"

#include <stdatomic.h>

#include "pmpi/guest/guest.h"
#include "trace/base/map.h"

/* Every call into CUDA takes an id, so the launches' places last for that many calls. */
enum { LAUNCHES = 1 << 17, SYNCHRONISATIONS = 1 << 15, EVENTS = 1 << 10 };

static struct {
    struct launch launches[LAUNCHES];
    struct synchronisation synchronisations[SYNCHRONISATIONS]; /* by `returned`, or very nearly */
    struct recorded_event {
        const void *_Atomic handle;
        struct synchronisation recorded;
    } events[EVENTS];
    _Atomic uint64_t synchronisation_count;
} * logs;

bool order_open(void)
{
    return (logs = guest_map(sizeof *logs)) != NULL;
}

struct launch *order_launch(uint32_t correlation)
{
    return &logs->launches[correlation % LAUNCHES];
}

static struct synchronisation *synchronisation_at(uint64_t index)
{
    return &logs->synchronisations[index % SYNCHRONISATIONS];
}

void order_add_synchronisation(struct synchronisation added)
{
    *synchronisation_at(logs->synchronisation_count++) = added;
}

static struct recorded_event *place_of(const void *event)
{
    return &logs->events[hash_combine(0, (uintptr_t)event) % EVENTS];
}

void order_set_event(const void *event, struct synchronisation recorded)
{
    struct recorded_event *place = place_of(event);
    place->handle = NULL;
    place->recorded = recorded;
    place->handle = event;
}

bool order_find_event(const void *event, struct synchronisation *recorded)
{
    const struct recorded_event *place = place_of(event);
    *recorded = place->recorded;
    return place->handle == event;
}

static bool waited_for(const struct synchronisation *wait, const struct launch *launch,
                       uint32_t context, uint32_t stream)
{
    return wait->correlation == launch->correlation ||
           (wait->context == context && launch->returned <= wait->since &&
            (wait->stream == ORDER_ANY_STREAM || wait->stream == stream ||
             wait->stream == launch->stream));
}

uint64_t order_latest_end(const struct launch *launch, uint32_t context, uint32_t stream,
                          uint64_t earliest, uint64_t end)
{
    uint64_t count = logs->synchronisation_count;
    uint64_t first = count > SYNCHRONISATIONS ? count - SYNCHRONISATIONS : 0;
    for (uint64_t last = count; first < last;) {
        uint64_t middle = first + (last - first) / 2;
        if (synchronisation_at(middle)->returned < earliest)
            first = middle + 1;
        else
            last = middle;
    }
    for (; first < count && synchronisation_at(first)->returned < end; first++) {
        struct synchronisation wait = *synchronisation_at(first);
        if (wait.returned >= earliest && waited_for(&wait, launch, context, stream))
            return wait.returned;
    }
    return end;
}
