/*
 * The range is handed out in extents, each of which has a slot on disk, and is mapped in units. A
 * block has a power of two of addresses. Small ones share an extent with others of their size. A
 * large one has slots for as many of its extents as it needs.
 */
#include "trace/base/spill/pager.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "trace/base/array.h"
#include "trace/base/order.h"
#include "trace/base/spill/slots.h"

enum {
    UNITS = 64, /* in an extent */
    LEAST_UNIT_BITS = 14,
    LEAST_BLOCK_BITS = 6,
    MOST_RUNS = 1 << 15, /* half of the mappings that Linux allows a process by default */
    STREAMS = 32,
    STREAMS_PER_BLOCK = 2,
    LEAST_SHARES = 256,
    FAULTS_PER_REVIEW = 256,
    POPULATE_FOR_WRITING = 23, /* MADV_POPULATE_WRITE, which Linux refuses before 5.14 */
};

struct extent {
    uint64_t mapped, writable; /* a bit for each unit; the second counts only with the first */
    uint64_t generation;
    uint32_t slot;
    uint8_t block_bits; /* of the blocks that begin in it */
};

/* Units of one extent, counted from the start of the range. */
struct unit_run {
    uint32_t first, end;
};

struct size_class {
    ARRAY(char *) freed;
    char *next, *end; /* what is left of the last extent */
};

_Atomic uintptr_t pager_range = UINTPTR_MAX;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_busy;

/* Whoever holds the lock touches no block, so the signal handler can take it too. */
static struct {
    pager_allowance *allowance;
    pager_abandon *abandon;
    struct sigaction earlier_segv, earlier_bus;
    char *base;
    unsigned unit_bits, extent_bits;
    ARRAY(struct extent) extents;
    struct size_class classes[PAGER_RANGE_BITS];
    _Atomic size_t blocks;
    uint64_t mapped, most_mapped; /* in units */
    uint64_t generation, runs;    /* how often all was unmapped, and how many were mapped since */
    uint64_t maps;                /* of runs, ever */
    struct unit_run streams[STREAMS]; /* the latest runs, of which each may be continued */
    unsigned next_stream, faults;
} pager;

static void enter(void)
{
    pthread_mutex_lock(&lock);
    is_busy = true;
}

static void leave(void)
{
    is_busy = false;
    pthread_mutex_unlock(&lock);
}

static struct extent *extent_at(const void *address)
{
    return &pager.extents.items[((const char *)address - pager.base) >> pager.extent_bits];
}

static uint64_t bits_of(struct unit_run run)
{
    return UINT64_MAX >> (UNITS - (run.end - run.first)) << run.first % UNITS;
}

static char *address_of(uint32_t unit)
{
    return pager.base + ((size_t)unit << pager.unit_bits);
}

/* The bits of an extent are from before the last unmap_all() unless it has been stamped since. */
static uint64_t *mapped_units(struct extent *extent)
{
    if (extent->generation != pager.generation)
        extent->mapped = 0;
    extent->generation = pager.generation;
    return &extent->mapped;
}

/* Far cheaper than unmapping run by run, and what is in use must be mapped anew just as often. */
static void unmap_all(void)
{
    if (munmap(pager.base, pager.extents.count << pager.extent_bits) != 0)
        pager.abandon(NULL);
    pager.generation++;
    pager.mapped = pager.runs = 0;
}

static void unmap_extent(struct extent *extent)
{
    int units = __builtin_popcountll(*mapped_units(extent));
    char *address = address_of((extent - pager.extents.items) * UNITS);
    if (units && munmap(address, (size_t)1 << pager.extent_bits) != 0) {
        unmap_all();
        return;
    }
    extent->mapped = 0;
    pager.mapped -= units;
}

static void make_room(uint32_t units)
{
    if (pager.mapped && (pager.mapped + units > pager.most_mapped || pager.runs == MOST_RUNS))
        unmap_all();
}

static void review(void)
{
    uint64_t bytes = pager.allowance(pager.mapped << pager.unit_bits);
    pager.most_mapped = bytes >> pager.unit_bits;
    make_room(0);
}

/* The longest run around a unit that lies within `most`, and whose other units have a bit. */
static struct unit_run widen(uint32_t unit, struct unit_run most, uint64_t bits)
{
    struct unit_run run = {unit, unit + 1};
    while (run.end < most.end && run.end % UNITS && bits >> run.end % UNITS & 1)
        run.end++;
    while (run.first > most.first && run.first % UNITS && bits >> (run.first - 1) % UNITS & 1)
        run.first--;
    return run;
}

/*
 * A fault maps as much as leaves room to work in all blocks by turns. One next to a recent run, on
 * either side, maps twice as much as that one did.
 */
static struct unit_run choose_run(uint32_t unit)
{
    uint64_t shares = clamped(STREAMS_PER_BLOCK * pager.blocks, LEAST_SHARES, MOST_RUNS);
    uint32_t least = 1U << (63 - __builtin_clzll(clamped(pager.most_mapped / shares, 1, UNITS)));
    uint32_t most = clamped(pager.most_mapped / (2 * STREAMS), least, UNITS);
    struct unit_run wanted = {unit - unit % least, unit - unit % least + least}, *stream = NULL;
    for (struct unit_run *at = pager.streams; at < pager.streams + STREAMS && !stream; at++) {
        uint32_t size = clamped(2 * (uint64_t)(at->end - at->first), least, most);
        if (unit == at->end)
            *(stream = at) = wanted = (struct unit_run){unit, unit + size};
        else if (unit + 1 == at->first)
            *(stream = at) = wanted =
                (struct unit_run){unit + 1 - earlier(size, unit + 1), unit + 1};
    }
    struct unit_run run = widen(unit, wanted, ~*mapped_units(&pager.extents.items[unit / UNITS]));
    *(stream ? stream : &pager.streams[pager.next_stream++ % STREAMS]) = run;
    return run;
}

/* The units around one that are mapped, like it, only for reading. They count as unmapped again. */
static struct unit_run take_readable_run(uint32_t unit)
{
    struct extent *extent = &pager.extents.items[unit / UNITS];
    struct unit_run run =
        widen(unit, (struct unit_run){0, UINT32_MAX}, *mapped_units(extent) & ~extent->writable);
    extent->mapped &= ~bits_of(run);
    pager.mapped -= run.end - run.first;
    return run;
}

/*
 * The kernel takes a fault for each page that is first read and then written. Mapping a run anew
 * at its first write, with all its pages at once, costs a small part of that.
 */
static void map(struct unit_run run, bool writable)
{
    struct extent *extent = &pager.extents.items[run.first / UNITS];
    uint64_t position = (uint64_t)slot_index(extent->slot) * UNITS + run.first % UNITS;
    size_t size = (size_t)(run.end - run.first) << pager.unit_bits;
    make_room(run.end - run.first);
    while (mmap(address_of(run.first), size, PROT_READ | (writable ? PROT_WRITE : 0),
                MAP_SHARED | MAP_FIXED, slot_file(extent->slot),
                (off_t)(position << pager.unit_bits)) == MAP_FAILED) {
        if (errno != ENOMEM || !pager.runs)
            pager.abandon(errno == ENOMEM ? NULL : slot_folder(extent->slot));
        unmap_all();
    }
    if (writable)
        madvise(address_of(run.first), size, POPULATE_FOR_WRITING);
    *mapped_units(extent) |= bits_of(run);
    extent->writable = (extent->writable & ~bits_of(run)) | (writable ? bits_of(run) : 0);
    pager.mapped += run.end - run.first;
    pager.runs++;
    pager.maps++;
}

/* The slot behind an address of the range, or NO_SLOT. */
static uint32_t slot_at(const char *address)
{
    size_t extent = (address - pager.base) >> pager.extent_bits;
    return extent < pager.extents.count ? pager.extents.items[extent].slot : NO_SLOT;
}

/*
 * Returns whether to try the access again. One to a unit that allows it has lost a race with
 * another thread, unless nothing was mapped since this thread's last fault.
 */
static bool page_in(const char *address, bool is_surely_write)
{
    static _Thread_local uint64_t maps_seen;
    if (slot_at(address) == NO_SLOT)
        return false;
    if (pager.faults++ % FAULTS_PER_REVIEW == 0)
        review();
    uint32_t unit = (address - pager.base) >> pager.unit_bits;
    struct extent *extent = extent_at(address);
    if (!(*mapped_units(extent) >> unit % UNITS & 1))
        map(choose_run(unit), is_surely_write);
    else if (!(extent->writable >> unit % UNITS & 1))
        map(take_readable_run(unit), true);
    else if (maps_seen == pager.maps)
        return false;
    maps_seen = pager.maps;
    return true;
}

/* Where the processor does not tell, a write takes a second fault. */
static bool is_surely_write(const ucontext_t *context)
{
#ifdef __x86_64__
    enum { ERROR_OF_WRITE = 2 };
    return context->uc_mcontext.gregs[REG_ERR] & ERROR_OF_WRITE;
#else
    (void)context;
    return false;
#endif
}

/* An earlier handler is called from this one, which stays for it and for the other threads. */
static void pass_on(int number, siginfo_t *fault, void *context)
{
    const struct sigaction *earlier = number == SIGBUS ? &pager.earlier_bus : &pager.earlier_segv;
    bool was_sent = fault->si_code <= 0;
    if (earlier->sa_handler == SIG_IGN && was_sent)
        return;
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        signal(number, SIG_DFL); /* a fault happens again on return */
        if (was_sent)
            raise(number);
    } else if (earlier->sa_flags & SA_RESETHAND) {
        sigaction(number, earlier, NULL);
        if (was_sent)
            raise(number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, fault, context);
    } else {
        earlier->sa_handler(number);
    }
}

static void on_fault(int number, siginfo_t *fault, void *context)
{
    int error = errno;
    bool is_mended = false;
    if (fault->si_code > 0 && pager_holds(fault->si_addr) && !is_busy) {
        enter();
        if (number == SIGSEGV)
            is_mended = page_in(fault->si_addr, is_surely_write(context));
        else if (slot_at(fault->si_addr) != NO_SLOT)
            pager.abandon(slot_folder(slot_at(fault->si_addr)));
        leave();
    }
    if (!is_mended)
        pass_on(number, fault, context);
    errno = error;
}

/*
 * The middle of the widest gap between the process's mappings, which is tens of terabytes. The
 * kernel places new ones at the edges of gaps. Returns the high bits, or UINTPTR_MAX.
 */
static uintptr_t find_range(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return UINTPTR_MAX;
    uintptr_t widest = 0, middle = 0, last_end = 0;
    char *line = NULL, *rest;
    for (size_t room = 0; getline(&line, &room, maps) > 0 && !strstr(line, "[vsyscall]");) {
        uintptr_t begin = strtoull(line, &rest, 16);
        if (begin - last_end > widest) {
            widest = begin - last_end;
            middle = last_end + widest / 2;
        }
        last_end = strtoull(rest + 1, NULL, 16);
    }
    free(line);
    fclose(maps);
    return widest >> PAGER_RANGE_BITS >= 3 ? middle >> PAGER_RANGE_BITS : UINTPTR_MAX;
}

static bool start(void)
{
    uintptr_t range = find_range();
    if (range == UINTPTR_MAX)
        return false;
    pager.base = (char *)(range << PAGER_RANGE_BITS); // NOLINT(performance-no-int-to-ptr)
    pager.unit_bits = later(LEAST_UNIT_BITS, __builtin_ctz(getpagesize()));
    pager.extent_bits = pager.unit_bits + __builtin_ctz(UNITS);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &pager.earlier_segv);
    sigaction(SIGBUS, &action, &pager.earlier_bus);
    pager_range = range;
    return true;
}

static unsigned bits_for(size_t size)
{
    return size <= 1 << LEAST_BLOCK_BITS ? LEAST_BLOCK_BITS : 64 - __builtin_clzll(size - 1);
}

static size_t extents_for(size_t size)
{
    return ((size - 1) >> pager.extent_bits) + 1;
}

/* Gives the first `wanted` of `count` extents a slot, and takes those of the others. */
static bool set_slots(struct extent *extents, size_t count, size_t wanted)
{
    for (size_t i = 0; i < count; i++) {
        struct extent *extent = &extents[i];
        if (i < wanted && extent->slot == NO_SLOT &&
            (extent->slot = slots_take((size_t)1 << pager.extent_bits)) == NO_SLOT)
            return false;
        if (i >= wanted && extent->slot != NO_SLOT) {
            unmap_extent(extent);
            slots_give_back(extent->slot);
            extent->slot = NO_SLOT;
        }
    }
    return true;
}

/* Those of a large block have no slots yet. */
static char *take_addresses(unsigned bits)
{
    if (bits >= PAGER_RANGE_BITS)
        return NULL;
    struct size_class *class = &pager.classes[bits];
    if (class->freed.count)
        return class->freed.items[--class->freed.count];
    if (class->next == class->end) {
        size_t first = pager.extents.count, count = extents_for((size_t)1 << bits);
        if ((first + count) >> (PAGER_RANGE_BITS - pager.extent_bits) ||
            array_reserve(&pager.extents, first + count) != TRACE_OK)
            return NULL;
        struct extent *extents = memset(&pager.extents.items[first], 0, count * sizeof *extents);
        extents->block_bits = bits;
        if (bits < pager.extent_bits && !set_slots(extents, 1, 1))
            return NULL;
        pager.extents.count += count;
        class->next = pager.base + (first << pager.extent_bits);
        class->end = class->next + (count << pager.extent_bits);
    }
    class->next += (size_t)1 << bits;
    return class->next - ((size_t)1 << bits);
}

/* Without memory to list them, the addresses stay unused. */
static void release(char *block)
{
    unsigned bits = extent_at(block)->block_bits;
    if (bits >= pager.extent_bits)
        set_slots(extent_at(block), extents_for((size_t)1 << bits), 0);
    (void)array_push(&pager.classes[bits].freed, block);
}

void pager_configure(pager_allowance *allowance, pager_abandon *abandon)
{
    pager.allowance = allowance;
    pager.abandon = abandon;
    /* A parent may have left these blocked, and then a fault kills. */
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}

void pager_review(void)
{
    enter();
    review();
    leave();
}

void *pager_allocate(size_t size)
{
    unsigned bits = bits_for(size);
    enter();
    char *block = pager.base || start() ? take_addresses(bits) : NULL;
    if (block && bits >= pager.extent_bits &&
        !set_slots(extent_at(block), extents_for(size), extents_for(size))) {
        release(block);
        block = NULL;
    }
    pager.blocks += block != NULL;
    leave();
    return block;
}

/* From one large block to another, the slots change their addresses. */
static char *resize_large(char *block, unsigned bits, size_t size)
{
    size_t count = extents_for((size_t)1 << bits), wanted = extents_for(size);
    if (wanted <= count)
        return set_slots(extent_at(block), count, wanted) ? block : NULL;
    char *moved = take_addresses(bits_for(size));
    if (!moved)
        return NULL;
    struct extent *from = extent_at(block), *to = extent_at(moved);
    size_t used = 0;
    while (used < count && from[used].slot != NO_SLOT)
        used++;
    if (!set_slots(to + used, wanted - used, wanted - used)) {
        release(moved);
        return NULL;
    }
    for (size_t i = 0; i < used; i++) {
        unmap_extent(&from[i]);
        to[i].slot = from[i].slot;
        from[i].slot = NO_SLOT;
    }
    release(block);
    return moved;
}

void *pager_resize(void *block, size_t size)
{
    enter();
    unsigned bits = extent_at(block)->block_bits;
    bool is_large = bits >= pager.extent_bits;
    void *moved = is_large ? resize_large(block, bits, later(size, 1)) : NULL;
    leave();
    if (is_large)
        return moved;
    if (bits_for(size) <= bits)
        return block;
    if ((moved = pager_allocate(size))) {
        memcpy(moved, block, (size_t)1 << bits);
        pager_free(block);
    }
    return moved;
}

void pager_free(void *block)
{
    enter();
    release(block);
    pager.blocks--;
    leave();
}

bool pager_is_in_use(void)
{
    return pager.blocks;
}

bool pager_is_busy(void)
{
    return is_busy;
}

trace_status pager_check(void)
{
    enter();
    trace_status status = slots_check();
    leave();
    return status;
}
