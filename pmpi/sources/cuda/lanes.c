#include "pmpi/sources/cuda/lanes.h"

#include <stdio.h>

#include "pmpi/record/clock.h"
#include "pmpi/record/stream.h"
#include "pmpi/sources/cuda/device_clock.h"
#include "pmpi/sources/cuda/library.h"
#include "pmpi/sources/cuda/order.h"
#include "trace/base/order.h"

/* Once there are that many lanes of one stream each, further streams share the rest. */
enum { MOST_OWN_LANES = 64, MOST_LANES = 96 };

/* Work that overlaps its predecessor by no more is cut, and gets no lane of its own. */
enum { SLIGHT_OVERLAP_NS = 2000 };

/* No clock is off by more, so a synchronisation that says so was misunderstood. */
enum { LARGEST_ERROR_NS = 1000000 };

struct lane {
    struct stream *records;
    uint32_t device, place; /* among the lanes of its stream, or the device's shared ones */
    uint64_t stream;        /* its id plus one, or 0 if the lane is shared */
    uint64_t end;           /* of its last work, on CUPTI's clock */
    uint64_t described_in;  /* the generation of the last block that has its DEVICE_STREAM */
    bool is_saved;
    size_t description_size;
    char description[160];
};

static struct lane lanes[MOST_LANES];
static uint32_t lane_count;
static uint64_t started;

void lanes_start(void)
{
    started = clock_now();
}

/* The UUID is written as nvidia-smi prints it. The driver gives neither once it has shut down. */
static void describe_device(struct lane *lane)
{
    for (const struct lane *other = lanes; other < lane; other++)
        if (other->device == lane->device) {
            memcpy(lane->description, other->description, sizeof lane->description);
            lane->description_size = other->description_size;
            return;
        }
    uint8_t uuid[CUDA_UUID_SIZE];
    char *at = lane->description, *end = at + sizeof lane->description;
    if (cuda.cuDeviceGetUuid(uuid, lane->device) == 0) {
        at = stpcpy(at, "GPU");
        for (int i = 0; i < CUDA_UUID_SIZE; i++)
            at += snprintf(at, end - at, "%s%02x", i % 2 || i == 2 || i > 10 ? "" : "-", uuid[i]);
    }
    at++;
    cuda.cuDeviceGetName(at, end - at - 1, lane->device);
    lane->description_size = at + strlen(at) - lane->description;
}

static struct lane *add_lane(uint32_t device, uint64_t stream, uint32_t place)
{
    struct lane *lane = &lanes[lane_count];
    if (!lane->records && !(lane->records = guest_map(sizeof *lane->records)))
        return NULL;
    lane->records->time = started;
    if (!stream_open(lane->records, JOURNAL_STREAM_DEVICE, lane_count))
        return NULL;
    lane->device = device;
    lane->stream = stream;
    lane->place = place;
    describe_device(lane);
    lane_count++;
    return lane;
}

static struct lane *find_lane(const struct device_work *work, uint64_t stream, uint32_t most)
{
    uint32_t place = 0;
    for (struct lane *lane = lanes; lane < lanes + lane_count; lane++) {
        if (lane->device != work->device || lane->stream != stream)
            continue;
        if (lane->end <= work->start + (stream ? SLIGHT_OVERLAP_NS : 0) && lane->end <= work->end)
            return lane;
        place++;
    }
    return lane_count < most ? add_lane(work->device, stream, place) : NULL;
}

/* Every block says whose it is, so that it needs no other. */
static void put(struct lane *lane, const struct device_work *work, uint64_t start, uint64_t end)
{
    struct stream *records = lane->records;
    stream_make_room(records, sizeof lane->description + 2 * STREAM_RECORD_ROOM);
    if (lane->described_in != records->generation)
        stream_put_data(records, JOURNAL_DEVICE_STREAM, 0,
                        FIELDS(lane->device, lane->stream, lane->place), lane->description,
                        lane->description_size);
    lane->described_in = records->generation;
    stream_put_at(records, JOURNAL_DEVICE_WORK, start,
                  FIELDS(work->region, work->is_transfer, work->bytes));
    records->depth++;
    stream_leave(records, end);
    lane->end = work->end;
    lane->is_saved = false;
}

/* Work is moved between its bounds, and shortened only if it does not fit there. */
bool lanes_write(const struct device_work *work)
{
    struct launch launch = *order_launch(work->correlation);
    bool knows_launch = launch.correlation == work->correlation;
    if (knows_launch && launch.is_paused)
        return true;
    struct lane *lane = find_lane(work, (uint64_t)work->stream + 1, MOST_OWN_LANES);
    if (!lane && !(lane = find_lane(work, 0, MOST_LANES)))
        return false;
    uint64_t start = device_clock_to_ticks(later(work->start, lane->end));
    uint64_t length = later(start, device_clock_to_ticks(work->end)) - start;
    uint64_t earliest = later(lane->records->time, knows_launch ? launch.entered : 0);
    uint64_t end = later(start, earliest) + length;
    if (knows_launch)
        end = order_latest_end(
            &launch, work->context, work->stream,
            later(launch.entered, device_clock_to_ticks(work->end - LARGEST_ERROR_NS)), end);
    put(lane, work, later(earliest, end - length), end);
    return true;
}

void lanes_save(void)
{
    for (struct lane *lane = lanes; lane < lanes + lane_count; lane++) {
        if (!lane->is_saved)
            live_copy(&lane->records->live);
        lane->is_saved = true;
    }
}
