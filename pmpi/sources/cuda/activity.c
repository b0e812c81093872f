#include "pmpi/sources/cuda/activity.h"

#include <inttypes.h>
#include <stdlib.h>

#include "pmpi/record/definitions.h"
#include "pmpi/record/region.h"
#include "pmpi/sources/cuda/buffers.h"
#include "pmpi/sources/cuda/calls.h"
#include "pmpi/sources/cuda/device_clock.h"
#include "pmpi/sources/cuda/lanes.h"
#include "pmpi/sources/cuda/library.h"
#include "trace/base/array.h"
#include "trace/base/order.h"

static const enum cupti_kind kinds[] = {CUPTI_KERNEL, CUPTI_COPY, CUPTI_MEMSET, CUPTI_PEER_COPY};

static ARRAY(struct device_work) batch;
static uint64_t records_read, dropped, unfinished;

int activity_enable(void (*wake)(void))
{
    lanes_start();
    device_clock_read();
    int error = cuda_buffers_register(wake);
    for (size_t i = 0; i < COUNT_OF(kinds) && !error; i++)
        error = cuda.cuptiActivityEnable(kinds[i]);
    return error;
}

void activity_disable(void)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        cuda.cuptiActivityDisable(kinds[i]);
}

void activity_flush(bool is_last)
{
    if (cuda_calls_have_launched(false) || cuda_buffers_are_in_use())
        cuda.cuptiActivityFlushAll(is_last ? CUPTI_FLUSH_ALL : CUPTI_FLUSH_COMPLETE);
}

/* An array is a device's memory in another layout. */
static const char *name_of_copy(enum cupti_direction direction)
{
    switch (direction) {
    case CUPTI_HOST_TO_DEVICE:
    case CUPTI_HOST_TO_ARRAY:
        return "copy host to device";
    case CUPTI_DEVICE_TO_HOST:
    case CUPTI_ARRAY_TO_HOST:
        return "copy device to host";
    case CUPTI_ARRAY_TO_ARRAY:
    case CUPTI_ARRAY_TO_DEVICE:
    case CUPTI_DEVICE_TO_ARRAY:
    case CUPTI_DEVICE_TO_DEVICE:
        return "copy within device";
    case CUPTI_HOST_TO_HOST:
        return "copy host to host";
    case CUPTI_PEER_TO_PEER:
        return "copy between devices";
    default:
        return "copy";
    }
}

static struct device_work read_kernel(const struct cupti_kernel *kernel)
{
    return (struct device_work){.start = kernel->start,
                                .end = kernel->end,
                                .region =
                                    region_define(kernel->name ? kernel->name : "",
                                                  OTF2_PARADIGM_CUDA, OTF2_REGION_ROLE_FUNCTION),
                                .device = kernel->device,
                                .context = kernel->context,
                                .stream = kernel->stream,
                                .correlation = kernel->correlation};
}

static struct device_work read_transfer(const struct cupti_copy *copy)
{
    const char *name = copy->kind == CUPTI_MEMSET ? "memset" : name_of_copy(copy->direction);
    return (struct device_work){
        .start = copy->start,
        .end = copy->end,
        .region = region_define(name, OTF2_PARADIGM_CUDA, OTF2_REGION_ROLE_DATA_TRANSFER),
        .bytes = copy->bytes,
        .device = copy->device,
        .context = copy->context,
        .stream = copy->stream,
        .correlation = copy->kind == CUPTI_PEER_COPY
                           ? ((const struct cupti_peer_copy *)copy)->correlation
                           : copy->correlation,
        .is_transfer = true};
}

/* CUPTI gives no times for work that is still under way, or if the device had no room for them. */
static void read_record(const void *record, bool is_last)
{
    uint32_t kind = *(const uint32_t *)record;
    if (kind != CUPTI_KERNEL && kind != CUPTI_COPY && kind != CUPTI_MEMSET &&
        kind != CUPTI_PEER_COPY)
        return;
    struct device_work work = kind == CUPTI_KERNEL ? read_kernel(record) : read_transfer(record);
    records_read++;
    if (!work.start || work.end < work.start)
        ++*(is_last ? &unfinished : &dropped);
    else if (array_push(&batch, work) != TRACE_OK)
        dropped++;
}

static int compare_starts(const void *left, const void *right)
{
    const struct device_work *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

static void note_losses(bool is_last)
{
    static uint64_t noted;
    size_t by_cupti = 0;
    if (records_read)
        cuda.cuptiActivityGetNumDroppedRecords(NULL, 0, &by_cupti);
    dropped += by_cupti;
    /* The count is written each time that it has doubled, and at the end. */
    if (dropped > (is_last ? 0 : 2 * noted)) {
        noted = dropped;
        cuda_set_unrecorded("%s%" PRIu64 " of the kernels and copies found no room",
                            is_last ? "" : "at least ", dropped);
    }
    if (is_last && unfinished)
        cuda_set_unrecorded("%" PRIu64 " of the kernels and copies outlasted the recording",
                            unfinished);
    if (is_last && !records_read && cuda_calls_have_launched(true))
        cuda_set_unrecorded("CUPTI reported no kernel, and may be too old for the device");
}

void activity_write(bool is_last)
{
    batch.count = 0;
    for (struct cuda_buffer *buffer = cuda_buffers_take(), *next; buffer; buffer = next) {
        for (void *record = NULL;
             cuda.cuptiActivityGetNextRecord(buffer->records, buffer->used, &record) == CUPTI_OK;)
            read_record(record, is_last);
        next = buffer->next;
        cuda_buffer_free(buffer);
    }
    device_clock_read();
    if (batch.count)
        qsort(batch.items, batch.count, sizeof *batch.items, compare_starts);
    for (size_t i = 0; i < batch.count; i++)
        dropped += !lanes_write(&batch.items[i]);
    lanes_save();
    note_losses(is_last);
    if (is_last)
        array_free(&batch);
}
