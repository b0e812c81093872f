#include "trace/base/spill/spill.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "trace/base/array.h"
#include "trace/base/order.h"
#include "trace/base/spill/slots.h"

enum {
    MIB = 1 << 20,
    MEMORY_PER_THREAD = 30 * MIB,  /* its stack counts in full, and it has a chunk of events */
    MEMORY_PER_ARENA = 1024 * MIB, /* of malloc(), which takes 64 MiB of addresses for each */
    CODE_BYTES = 3 * MIB,          /* of libraries, which become resident as they are used */
    LARGEST_ITEM = 256,
    SMALLEST_ARRAY = 512,
    SMALLEST_BYTE_ARRAY = 8192, /* longer than a path */
    MEASUREMENTS = 64,          /* while the heap grows to the budget */
};

/* ASan keeps far more on the heap than the program does, so the cap cannot be kept. */
#ifdef __SANITIZE_ADDRESS__
enum { HAS_SANITIZER = 1 };
#else
enum { HAS_SANITIZER = 0 };
#endif

/* In bytes. All but `resident` also count what was allocated and never touched. */
struct footprint {
    uint64_t addresses, resident, anonymous, data;
};

static struct {
    struct spill_request request;
    int statm;
    struct footprint start;
    bool limits_addresses;
    uint64_t cap, budget; /* the second is what was left of the first at the start */
    uint64_t margin;      /* for what is allocated between two measurements */
    _Atomic uint64_t heap_share;
    _Atomic uint64_t heap, unmeasured; /* its growth since the start, and since it was measured */
    atomic_uint pauses;
    atomic_bool has_spilled;
} spill = {.statm = -1};

/* What this thread is about to take from the heap. The pager must make way beforehand. */
static _Thread_local uint64_t coming;

/* Also in the pager's signal handler. Without /proc, all is zero. */
static struct footprint measure_footprint(void)
{
    enum { SIZE, RESIDENT, SHARED, TEXT, LIBRARIES, DATA, FIELDS };
    char text[160] = "", *at = text;
    uint64_t bytes[FIELDS] = {0};
    if (pread(spill.statm, text, sizeof text - 1, 0) > 0)
        for (int i = 0; i < FIELDS; i++)
            bytes[i] = strtoull(at, &at, 10) * getpagesize();
    return (struct footprint){bytes[SIZE], bytes[RESIDENT], bytes[RESIDENT] - bytes[SHARED],
                              bytes[DATA]};
}

static uint64_t excess(uint64_t amount, uint64_t over)
{
    return amount - earlier(amount, over);
}

static uint64_t room_for_pager(void)
{
    uint64_t heap = later(HAS_SANITIZER ? 0 : spill.heap, spill.heap_share);
    return later(excess(spill.budget, spill.margin + heap), spill.budget / 16);
}

/* Returns how much the pager may map. */
static uint64_t measure_heap(uint64_t mapped)
{
    spill.unmeasured = 0;
    struct footprint now = measure_footprint();
    spill.heap = spill.limits_addresses ? excess(now.addresses, spill.start.addresses + mapped)
                                        : excess(now.data, spill.start.data);
    spill.heap += coming;
    return room_for_pager();
}

static bool lower_cap(int resource, uint64_t used)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return false;
    spill.cap = earlier(spill.cap, limit.rlim_cur);
    spill.budget = earlier(spill.budget, excess(limit.rlim_cur, used));
    return true;
}

void spill_start(const struct spill_request *request)
{
    spill.request = *request;
    spill.statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    spill.start = measure_footprint();
    spill.cap = request->memory;
    spill.budget = excess(spill.cap, spill.start.resident + CODE_BYTES);
    lower_cap(RLIMIT_DATA, spill.start.data);
    spill.limits_addresses = lower_cap(RLIMIT_AS, spill.start.addresses);
    spill.budget = later(spill.budget, (uint64_t)4 * MIB);
    spill.margin = earlier(spill.budget / 8, (uint64_t)64 * MIB + spill.budget / MEASUREMENTS);
    if (spill.limits_addresses)
        mallopt(M_ARENA_MAX, (int)(1 + spill.budget / MEMORY_PER_ARENA));
    /* Below this size, which malloc() would raise to 32 MiB, an array is copied when it grows. */
    if (spill.budget / MEASUREMENTS < (uint64_t)32 * MIB) {
        mallopt(M_MMAP_THRESHOLD, (int)(spill.budget / MEASUREMENTS));
        mallopt(M_TRIM_THRESHOLD, (int)(2 * spill.budget / MEASUREMENTS));
    }
    pager_configure(measure_heap, request->abandon);
    spill_expect(0);
}

uint64_t spill_cap(void)
{
    return spill.cap;
}

unsigned spill_threads(unsigned wanted)
{
    return spill.cap ? clamped(spill.budget / MEMORY_PER_THREAD, 1, wanted) : wanted;
}

void spill_expect(uint64_t bytes)
{
    uint64_t most = spill.budget - spill.margin - spill.budget / 8;
    spill.heap_share = bytes > most ? spill.budget / 8 : most;
    if (spill.cap)
        pager_review();
}

void spill_pause(void)
{
    spill.pauses++;
}

void spill_resume(void)
{
    spill.pauses--;
}

bool spill_is_due(size_t count, size_t item_size, size_t held)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size < SMALLEST_ARRAY || size <= held ||
        !spill.cap || pager_is_busy())
        return false;
    size_t growth = size - held;
    bool is_due = !spill.pauses && item_size <= LARGEST_ITEM &&
                  (item_size > 1 || size >= SMALLEST_BYTE_ARRAY) &&
                  spill.heap + spill.unmeasured + growth > spill.heap_share;
    /* What is spilled counts too, so that a heap which has shrunk is noticed. */
    spill.unmeasured += growth;
    if (spill.unmeasured > spill.budget / MEASUREMENTS) {
        coming = is_due ? 0 : growth;
        pager_review();
        coming = 0;
    }
    return is_due;
}

/* Where there is no scratch at all, as on a node without a disk, the heap has the pager's room. */
static void *allocate_without_scratch(size_t size)
{
    if (spill.has_spilled || spill.heap + spill.unmeasured + size > spill.budget)
        return NULL;
    spill.heap_share = spill.budget - spill.budget / MEASUREMENTS;
    return array_allocate_aligned(size, 1);
}

void *spill_allocate(size_t size)
{
    void *block = pager_allocate(size);
    if (!block)
        return allocate_without_scratch(size);
    spill.heap_share = spill.budget / 8; /* what the heap gives back is now the pager's */
    if (!atomic_exchange(&spill.has_spilled, true))
        spill.request.note("this needs more than %.0f MB of memory, so the rest goes to scratch "
                           "in %s",
                           (double)spill.cap * 1e-6, slots_folder());
    return block;
}

void *spill_allocate_aligned(size_t count, size_t item_size)
{
    if (!spill_is_due(count, item_size, 0))
        return array_allocate_aligned(count, item_size);
    void *block = spill_allocate(count * item_size);
    return block ? memset(block, 0, count * item_size) : NULL;
}

uint64_t spill_working_set(void)
{
    return pager_is_in_use() ? room_for_pager() : 0;
}

trace_status spill_check_heap(void)
{
    if (!HAS_SANITIZER && spill.cap && measure_footprint().anonymous > spill.cap)
        return trace_no_memory();
    return TRACE_OK;
}
