#include "pmpi/sources/cuda/buffers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "pmpi/guest/guest.h"
#include "pmpi/sources/cuda/library.h"

/*
 * CUPTI keeps a buffer until all the work in it is over, so a small one loses little at a kill.
 * Without a buffer it drops records, and counts them.
 */
enum { BUFFER_SIZE = 16 << 10, MOST_BUFFERS = 4096, BUFFERS_WORTH_WAKING = 64 };

static struct cuda_buffer *_Atomic handed_back;
static atomic_uint in_use, handed_back_count;
static void (*wake_reader)(void);

static void give(uint8_t **records, size_t *size, size_t *most_records)
{
    KEEP_ERRNO;
    struct cuda_buffer *buffer =
        in_use < MOST_BUFFERS ? malloc(sizeof *buffer + BUFFER_SIZE) : NULL;
    in_use += buffer != NULL;
    *records = buffer ? buffer->records : NULL;
    *size = buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void take_back(void *context, uint32_t stream, uint8_t *records, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    KEEP_ERRNO;
    if (!records)
        return;
    struct cuda_buffer *buffer = (void *)(records - offsetof(struct cuda_buffer, records));
    buffer->used = used;
    buffer->next = handed_back;
    while (!atomic_compare_exchange_weak(&handed_back, &buffer->next, buffer))
        continue;
    if (++handed_back_count % BUFFERS_WORTH_WAKING == 0)
        wake_reader();
}

int cuda_buffers_register(void (*wake)(void))
{
    wake_reader = wake;
    return cuda.cuptiActivityRegisterCallbacks(give, take_back);
}

bool cuda_buffers_are_in_use(void)
{
    return in_use != 0;
}

struct cuda_buffer *cuda_buffers_take(void)
{
    return atomic_exchange(&handed_back, NULL);
}

void cuda_buffer_free(struct cuda_buffer *buffer)
{
    free(buffer);
    in_use--;
}
