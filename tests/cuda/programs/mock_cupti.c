/*
 * A CUPTI that keeps a buffer until its work is over, and has one subscriber at most. With
 * MOCK_STUCK a flush never returns, and with MOCK_SILENT it reports no work.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mock.h"

enum { RECORD_SIZE = 216, MOST_HELD = 8192, NO_MORE = 12 };

/* The runtime's come last. */
static const char *const names[] = {NULL,
                                    "cuLaunchKernel",
                                    "cuGraphLaunch",
                                    "cuMemcpyHtoDAsync_v2",
                                    "cuMemcpyDtoH_v2",
                                    "cuMemsetD8Async",
                                    "cuCtxSynchronize",
                                    "cuStreamSynchronize",
                                    "cuEventRecord",
                                    "cuEventSynchronize",
                                    "cuEventDestroy_v2",
                                    "cudaDeviceSynchronize_v3020",
                                    "cudaStreamSynchronize_ptsz_v7000",
                                    "cudaGetLastError_v3020"};
enum { NAMES = sizeof names / sizeof *names };

extern struct mock_driver mock_driver;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cupti_callback *subscriber;
static bool is_reported[NAMES], is_enabled[CUPTI_PEER_COPY + 1];
static cupti_buffer_giver *give;
static cupti_buffer_taker *take;
static size_t held_count, dropped;
static struct buffer {
    uint8_t *records;
    size_t size, used;
    uint64_t end;
} held[MOST_HELD];

static uint32_t domain_of(uint32_t id)
{
    return strncmp(names[id], "cuda", 4) ? CUPTI_DRIVER_CALLS : CUPTI_RUNTIME_CALLS;
}

static void on_call(const char *function, const struct cupti_call *call)
{
    cupti_callback *callback = subscriber;
    for (uint32_t id = 1; id < NAMES; id++)
        if (callback && is_reported[id] && strcmp(names[id], function) == 0)
            callback(NULL, domain_of(id), id, call);
}

static void write_record(void *at, const struct mock_work *work, uint32_t correlation)
{
    memset(at, 0xee, RECORD_SIZE);
    struct cupti_copy copy = {work->kind, work->direction, {0}, work->bytes,  work->start,
                              work->end,  work->device,    1,   work->stream, correlation};
    if (work->name)
        *(struct cupti_kernel *)at = (struct cupti_kernel){.kind = CUPTI_KERNEL,
                                                           .start = work->start,
                                                           .end = work->end,
                                                           .device = work->device,
                                                           .context = 1,
                                                           .stream = work->stream,
                                                           .correlation = correlation,
                                                           .name = work->name};
    else
        *(struct cupti_peer_copy *)at = (struct cupti_peer_copy){copy, {0}, correlation};
}

static void on_work(const struct mock_work *work, uint32_t correlation)
{
    if (!is_enabled[work->name ? CUPTI_KERNEL : work->kind] || getenv("MOCK_SILENT"))
        return;
    pthread_mutex_lock(&lock);
    if (!held_count || held[held_count - 1].used + RECORD_SIZE > held[held_count - 1].size) {
        struct buffer *next = &held[held_count];
        *next = (struct buffer){0};
        give(&next->records, &next->size, &(size_t){0});
        held_count += next->records != NULL;
    }
    struct buffer *last = held_count ? &held[held_count - 1] : NULL;
    if (last && last->used + RECORD_SIZE <= last->size) {
        write_record(last->records + last->used, work, correlation);
        last->used += RECORD_SIZE;
        last->end = work->end > last->end ? work->end : last->end;
    } else {
        dropped++;
    }
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void attach(void)
{
    static const struct mock_tool tool = {on_call, on_work};
    mock_driver.tool = &tool;
}

/* Work that is under way has no times. */
static void forget_times(const struct buffer *buffer, uint64_t now)
{
    for (uint8_t *at = buffer->records; at < buffer->records + buffer->used; at += RECORD_SIZE) {
        struct cupti_kernel *any = (void *)at; /* a copy has its times at the same place */
        if (any->end > now)
            any->start = any->end = 0;
    }
}

int cuptiActivityFlushAll(uint32_t how)
{
    while (getenv("MOCK_STUCK"))
        pause();
    pthread_mutex_lock(&lock);
    size_t kept = 0;
    uint64_t now = mock_now();
    for (const struct buffer *buffer = held; buffer < held + held_count; buffer++) {
        if (buffer->end > now && how != CUPTI_FLUSH_ALL) {
            held[kept++] = *buffer;
        } else {
            forget_times(buffer, now);
            take(NULL, 0, buffer->records, buffer->size, buffer->used);
        }
    }
    held_count = kept;
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record)
{
    *record = *record ? (uint8_t *)*record + RECORD_SIZE : buffer;
    return (uint8_t *)*record < buffer + used ? 0 : NO_MORE;
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    pthread_mutex_lock(&lock);
    *count = dropped;
    dropped = 0;
    pthread_mutex_unlock(&lock);
    return 0;
}

int cuptiActivityRegisterCallbacks(cupti_buffer_giver *giver, cupti_buffer_taker *taker)
{
    give = giver;
    take = taker;
    return 0;
}

int cuptiActivityEnable(uint32_t kind)
{
    is_enabled[kind] = true;
    return 0;
}

int cuptiActivityDisable(uint32_t kind)
{
    is_enabled[kind] = false;
    return 0;
}

int cuptiSubscribe(void **handle, cupti_callback *callback, void *unused)
{
    (void)unused;
    if (subscriber)
        return CUPTI_HAS_SUBSCRIBER;
    *handle = &subscriber;
    subscriber = callback;
    return 0;
}

int cuptiUnsubscribe(void *handle)
{
    memset(is_reported, 0, sizeof is_reported);
    *(cupti_callback **)handle = NULL;
    return 0;
}

int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = id < NAMES && domain_of(id) == domain ? names[id] : NULL;
    return !*name;
}

int cuptiEnableCallback(uint32_t enable, void *handle, uint32_t domain, uint32_t id)
{
    (void)handle, (void)domain;
    is_reported[id] = enable;
    return 0;
}

/* A stream's handle is its id. */
int cuptiGetStreamIdEx(void *context, void *stream, uint8_t is_per_thread, uint32_t *id)
{
    (void)context, (void)is_per_thread;
    *id = (uintptr_t)stream;
    return 0;
}

int cuptiGetTimestamp(uint64_t *nanoseconds)
{
    *nanoseconds = mock_now();
    return 0;
}

int cuptiGetResultString(int result, const char **text)
{
    *text = result ? "mock error" : "no error";
    return 0;
}
