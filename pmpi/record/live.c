#include "pmpi/record/live.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pmpi/guest/bus_errors.h"
#include "pmpi/guest/section.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/thread.h"
#include "pmpi/record/usage.h"
#include "trace/base/files.h"

static struct rank_file file = {.opened.descriptor = -1};
static struct live_slot *_Atomic slots;

/* No mapped slot is touched while this is held, so that the handler of SIGBUS can take it. */
static struct section_lock lock;
static uint64_t slots_size;
static int marked_error; /* what the file's size says: see JOURNAL_LIVE_ERROR_BASE */
static bool has_faulted, has_ended_mappings;

static struct journal_slot *written_head(struct live_slot *slot)
{
    return (struct journal_slot *)slot->written_head;
}

/* If the program has closed our descriptor, the file is opened for each use. Returns -1 on failure.
 */
static int begin_use(struct guest_file *reopened, uint64_t *size)
{
    reopened->descriptor = -1;
    if (guest_file_size(&file.opened, size))
        return file.opened.descriptor;
    if (file.opened.descriptor >= 0 && guest_file_open(reopened, file.path, O_RDWR) == 0 &&
        reopened->inode == file.opened.inode && guest_file_size(reopened, size))
        return reopened->descriptor;
    return -1;
}

static void end_use(struct guest_file *reopened)
{
    if (reopened->descriptor >= 0)
        guest_file_close(reopened);
}

static uint64_t find_end_of_slots(void)
{
    return slots ? slots->offset + JOURNAL_SLOT_SIZE : 0;
}

/*
 * Somebody may have truncated the file, and a write behind the cut would fill the rest of a slot
 * with zeros. So that slot is emptied, which its writer notices, and the copies are made anew.
 */
static void recover_from_cut(int descriptor)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    if (size < 0 || (uint64_t)size >= find_end_of_slots())
        return;
    uint64_t whole = size - size % JOURNAL_SLOT_SIZE;
    if (rank_file_resize_through(&file, descriptor, whole) == 0)
        rank_file_resize_through(&file, descriptor, slots_size);
    marked_error = 0;
    for (struct live_slot *slot = slots; slot; slot = slot->next)
        if (slot->offset >= whole)
            written_head(slot)->block.magic = 0;
}

struct file_use {
    int descriptor;
    struct guest_file reopened;
};

static struct file_use lock_file(void)
{
    struct file_use use;
    uint64_t size;
    section_lock(&lock);
    use.descriptor = begin_use(&use.reopened, &size);
    if (use.descriptor >= 0 && size < find_end_of_slots())
        recover_from_cut(use.descriptor);
    return use;
}

static void unlock_file(struct file_use *use)
{
    end_use(&use->reopened);
    section_unlock(&lock);
}

/* Says in the file whether it is behind the slots. A size takes no space, so a quota allows it. */
static void update_mark(int descriptor)
{
    int error = 0;
    for (const struct live_slot *slot = slots; slot && !error; slot = slot->next)
        error = slot->error;
    if (error != marked_error &&
        rank_file_resize_through(&file, descriptor,
                                 slots_size + (error ? JOURNAL_LIVE_ERROR_BASE + error : 0)) == 0)
        marked_error = error;
}

static int write_part(int descriptor, const struct live_slot *slot, size_t at, const void *bytes,
                      size_t size)
{
    return rank_file_write_through(descriptor, slot->offset + at,
                                   (struct iovec){(void *)bytes, size}, (struct iovec){0});
}

static bool still_holds_block(const struct journal_slot *memory, const struct journal_slot *head)
{
    atomic_thread_fence(memory_order_acquire);
    return __atomic_load_n(&memory->block.magic, __ATOMIC_ACQUIRE) == JOURNAL_BLOCK_MAGIC &&
           memory->block.sequence == head->block.sequence;
}

/* Returns false if the writer has gone on meanwhile, and so may not see its limit. */
static bool watch_writer(struct live_slot *slot, const struct journal_slot *head)
{
    if (!slot->limit)
        return true;
    slot->is_still = true;
    __atomic_store_n(slot->limit, NULL, __ATOMIC_SEQ_CST);
    return __atomic_load_n(&slot->memory->block.size, __ATOMIC_SEQ_CST) == head->block.size;
}

/* It counts at most `firm_size` bytes, past which the writer has replaced records. */
static int write_head(int descriptor, struct live_slot *slot, const struct journal_slot *present,
                      uint32_t firm_size)
{
    struct journal_slot *written = written_head(slot), head = *present;
    if (firm_size < head.block.size) {
        head.block.size = firm_size;
        head.block.copy =
            head.block.copy == JOURNAL_COPY_NONE ? JOURNAL_COPY_NONE : JOURNAL_COPY_BUSY;
    }
    int error = memcmp(&head, written, sizeof head) != 0
                    ? write_part(descriptor, slot, 0, &head, sizeof head)
                    : 0;
    if (!error) {
        *written = head;
        slot->written_size = head.block.size;
    }
    return error;
}

/*
 * Records go before the head that counts them, so the file is right whenever the process is killed.
 * If the slot's writer begins another block meanwhile, the journal has this one.
 */
static int write_changes(int descriptor, struct live_slot *slot, enum journal_copy copy,
                         bool is_heartbeat)
{
    const struct journal_slot *memory = slot->memory;
    struct journal_slot *written = written_head(slot), head;
    uint32_t rewound_to = atomic_exchange(&slot->rewound_to, UINT32_MAX);
    if (rewound_to < slot->written_size)
        slot->written_size = rewound_to;
    if (__atomic_load_n(&memory->block.magic, __ATOMIC_ACQUIRE) != JOURNAL_BLOCK_MAGIC)
        return slot->error;
    uint32_t sequence = __atomic_load_n(&memory->block.sequence, __ATOMIC_ACQUIRE);
    head = *memory;
    head.block.sequence = sequence;
    if (!still_holds_block(memory, &head) || head.block.magic != JOURNAL_BLOCK_MAGIC)
        return slot->error;
    bool is_same_block = written->block.magic && written->block.sequence == sequence;
    bool is_same_size =
        is_same_block && written->block.size == head.block.size && rewound_to == UINT32_MAX;
    bool is_still = copy == JOURNAL_COPY_BUSY && is_heartbeat && is_same_size;
    head.block.copy = is_still && watch_writer(slot, &head) ? JOURNAL_COPY_STILL : copy;
    int error = 0;
    if (!is_same_block) {
        if (written->block.magic)
            error = write_part(descriptor, slot, 0, &(struct journal_slot){0}, sizeof head);
        if (!error)
            written->block.magic = slot->written_size = slot->mirrored_size = 0;
    } else if (written->block.size > slot->written_size && head.block.size > slot->written_size) {
        error = write_head(descriptor, slot, &head, slot->written_size);
    }
    if (!error && head.block.size > slot->written_size)
        error =
            write_part(descriptor, slot, sizeof head + slot->written_size,
                       memory->records + slot->written_size, head.block.size - slot->written_size);
    if (error || !still_holds_block(memory, &head))
        return error ? error : slot->error;
    return write_head(descriptor, slot, &head, slot->rewound_to);
}

/* The writers of these streams copy them after every record. */
static bool is_copied_at_once(const struct live_slot *slot)
{
    uint32_t kind = slot->memory->block.stream_kind;
    return kind == JOURNAL_STREAM_DEFINITIONS || kind == JOURNAL_STREAM_MONITOR;
}

enum occasion { BY_WRITER, AT_HEARTBEAT, AT_END };

static void copy_slot(int descriptor, struct live_slot *slot, enum occasion occasion)
{
    if (slot->state != LIVE_COPIED)
        return;
    enum journal_copy copy = is_copied_at_once(slot) ? JOURNAL_COPY_NONE
                             : occasion == AT_END    ? JOURNAL_COPY_STILL
                                                     : JOURNAL_COPY_BUSY;
    slot->error =
        descriptor < 0 ? EBADF : write_changes(descriptor, slot, copy, occasion == AT_HEARTBEAT);
    if (occasion == AT_END || written_head(slot)->block.copy != JOURNAL_COPY_STILL)
        slot->is_still = false;
}

/* Not through libc: UCX hooks its mremap(), and drops the last argument. */
static bool move_mapping(void *mapping, struct journal_slot *to)
{
    if (syscall(SYS_mremap, mapping, (size_t)JOURNAL_SLOT_SIZE, (size_t)JOURNAL_SLOT_SIZE,
                (long)(MREMAP_MAYMOVE | MREMAP_FIXED), to) != -1)
        return true;
    munmap(mapping, JOURNAL_SLOT_SIZE);
    return false;
}

static void *map_memory(void *address)
{
    return mmap(address, JOURNAL_SLOT_SIZE, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
}

/* Reads what the slot holds, and the record that may be under way, without risking a signal. */
static bool read_slot(int descriptor, const struct live_slot *slot, struct journal_slot *copy)
{
    enum { LONGEST_RECORD = 8192 };
    if (file_read_at(descriptor, copy, sizeof *copy, slot->offset) != sizeof *copy)
        return false;
    size_t room = JOURNAL_SLOT_SIZE - sizeof *copy,
           size = copy->block.size + (size_t)LONGEST_RECORD;
    size = size < room ? size : room;
    usage_count_read(sizeof *copy + size);
    return file_read_at(descriptor, copy->records, size, slot->offset + sizeof *copy) ==
           (ssize_t)size;
}

/* What cannot be read back is left as zeros, by which the slot's writer knows of the loss. */
static void unmap_slot(int descriptor, struct live_slot *slot)
{
    if (slot->state != LIVE_MAPPED)
        return;
    slot->rewound_to = UINT32_MAX;
    struct journal_slot *copy = map_memory(NULL);
    if (copy != MAP_FAILED && !read_slot(descriptor, slot, copy))
        *copy = (struct journal_slot){0};
    if ((copy == MAP_FAILED || !move_mapping(copy, slot->memory)) &&
        map_memory(slot->memory) == MAP_FAILED)
        return;
    /* The file's head may say that it is exact, so it is always written again. */
    *written_head(slot) = (struct journal_slot){.block = slot->memory->block};
    written_head(slot)->block.magic = JOURNAL_BLOCK_MAGIC;
    written_head(slot)->block.size = UINT32_MAX;
    slot->written_size = slot->memory->block.size;
    slot->error = slot->memory->block.magic ? 0 : EIO;
    slot->state = LIVE_COPIED;
}

static void start_copying(struct live_slot *slot)
{
    struct file_use use = lock_file();
    if (slot->state == LIVE_MAPPED) {
        unmap_slot(use.descriptor, slot);
        copy_slot(use.descriptor, slot, BY_WRITER);
        update_mark(use.descriptor);
        threads_ask_for_check(); /* so that a lost block is given up at the next call */
    }
    unlock_file(&use);
}

/* Its address stays valid, since a thread may be storing to it. */
static bool end_mirror(struct live_slot *slot)
{
    if (!slot->mirror)
        return true;
    slot->is_refused = true;
    return mmap(slot->mirror, slot->size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static bool is_in_mirror(const struct live_slot *slot, const void *address)
{
    return slot->mirror && (uintptr_t)address - (uintptr_t)slot->mirror < slot->size;
}

static bool repair_fault(const void *address)
{
    struct live_slot *slot = slots;
    while (slot && (uintptr_t)address - (uintptr_t)slot->memory >= JOURNAL_SLOT_SIZE &&
           !is_in_mirror(slot, address))
        slot = slot->next;
    if (!slot)
        return false;
    has_faulted = true;
    if (is_in_mirror(slot, address))
        return end_mirror(slot);
    slot->is_refused = true;
    start_copying(slot);
    return slot->state != LIVE_MAPPED;
}

int live_create(const struct rank_place *place)
{
    return rank_file_create(&file, place, true);
}

static bool may_map(const struct live_slot *slot)
{
    return !settings.copy_live && !has_ended_mappings && !slot->is_refused;
}

static bool map_slot(int descriptor, struct live_slot *slot)
{
    void *mapping =
        mmap(NULL, JOURNAL_SLOT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, slot->offset);
    slot->is_refused = mapping == MAP_FAILED || !move_mapping(mapping, slot->memory);
    return !slot->is_refused;
}

/* The slot is listed before it is mapped, since its thread may fault at once. */
static void start_slot(int descriptor, struct live_slot *slot)
{
    slots_size += JOURNAL_SLOT_SIZE;
    slot->next = slots;
    slots = slot;
    bool is_mapped = slot->memory->block.stream_kind == JOURNAL_STREAM_CALLS && may_map(slot) &&
                     !slot->is_unprotected && bus_errors_catch(repair_fault) &&
                     map_slot(descriptor, slot);
    slot->state = is_mapped ? LIVE_MAPPED : LIVE_COPIED;
    if (slot->state == LIVE_COPIED && !is_copied_at_once(slot))
        copy_slot(descriptor, slot, BY_WRITER);
}

int live_add(struct live_slot *slot, struct journal_slot *memory, size_t size)
{
    struct file_use use = lock_file();
    slot->memory = memory;
    slot->offset = node_part_position(&file.part, slots_size);
    slot->size = size;
    slot->rewound_to = UINT32_MAX;
    marked_error = 0;
    /* A write can stay in this host's cache, where ftruncate() would wait for the server. */
    int error =
        use.descriptor < 0 ? EBADF : write_part(use.descriptor, slot, JOURNAL_SLOT_SIZE - 1, "", 1);
    if (!error)
        error = write_part(use.descriptor, slot, 0, memory, size);
    if (error)
        rank_file_resize_through(&file, use.descriptor, slots_size);
    else
        start_slot(use.descriptor, slot);
    update_mark(use.descriptor);
    unlock_file(&use);
    return error;
}

int live_extend(struct live_slot *slot, size_t from, size_t to)
{
    static char zeros[JOURNAL_SLOT_SIZE];
    uint64_t size;
    if (slot->state == LIVE_NOT_IN_FILE)
        return 0;
    if (!guest_file_size(&file.opened, &size) || size < slot->offset + JOURNAL_SLOT_SIZE)
        return EBADF;
    int error = write_part(file.opened.descriptor, slot, from, zeros, to - from);
    if (!error)
        slot->size = to;
    return error;
}

/* The copy comes first, so that the file is right wherever a kill interrupts the whole write. */
static void map_again(struct live_slot *slot)
{
    struct file_use use = lock_file();
    copy_slot(use.descriptor, slot, BY_WRITER);
    if (may_map(slot) && !slot->error && slot->memory->block.magic == JOURNAL_BLOCK_MAGIC) {
        written_head(slot)->block.copy = JOURNAL_COPY_NONE;
        if (write_part(use.descriptor, slot, 0, slot->memory, slot->size) == 0 &&
            map_slot(use.descriptor, slot))
            slot->state = LIVE_MAPPED;
        else
            slot->is_refused = true;
        copy_slot(use.descriptor, slot, BY_WRITER);
    }
    update_mark(use.descriptor);
    unlock_file(&use);
}

void live_check_protection(struct live_slot *slot)
{
    if (slot->state == LIVE_COPIED && !may_map(slot))
        return;
    slot->is_unprotected = !bus_errors_reach_thread() ||
                           (slot->state != LIVE_NOT_IN_FILE && !bus_errors_catch(repair_fault));
    if (slot->state == LIVE_MAPPED && slot->is_unprotected)
        start_copying(slot);
    else if (slot->state == LIVE_COPIED && !slot->is_unprotected)
        map_again(slot);
}

void live_copy(struct live_slot *slot)
{
    if (slot->state != LIVE_COPIED || file.opened.descriptor < 0)
        return;
    struct file_use use = lock_file();
    copy_slot(use.descriptor, slot, BY_WRITER);
    if (slot->error != marked_error)
        update_mark(use.descriptor);
    unlock_file(&use);
}

/* Whether the file has the start of the slot's block, so that the mirror can add to it. */
static bool is_mirrored(struct live_slot *slot)
{
    const struct journal_block *written = &written_head(slot)->block;
    return slot->mirror && !slot->is_refused && !slot->error && written->magic &&
           written->sequence == slot->memory->block.sequence;
}

void live_prepare_mirror(struct live_slot *slot)
{
    if (slot->state != LIVE_COPIED || slot->mirror || !may_map(slot))
        return;
    struct file_use use = lock_file();
    if (may_map(slot)) {
        void *mapping = mmap(NULL, slot->size, PROT_READ | PROT_WRITE, MAP_SHARED, use.descriptor,
                             slot->offset);
        slot->is_refused = mapping == MAP_FAILED;
        slot->mirror = slot->is_refused ? NULL : mapping;
    }
    unlock_file(&use);
}

/* Without the lock, which the monitor holds while it waits for the file system. */
bool live_mirror(struct live_slot *slot)
{
    if (!is_mirrored(slot))
        return false;
    uint32_t size = slot->memory->block.size, from = slot->mirrored_size > slot->written_size
                                                         ? slot->mirrored_size
                                                         : slot->written_size;
    memcpy(slot->mirror->records + from, slot->memory->records + from, size - from);
    __atomic_store_n(&slot->mirror->block.size, size, __ATOMIC_RELEASE);
    slot->mirrored_size = size;
    return !slot->is_refused;
}

void live_resume(struct live_slot *slot, uint8_t *limit)
{
    if (slot->state != LIVE_COPIED) {
        *slot->limit = limit;
        return;
    }
    struct file_use use = lock_file();
    *slot->limit = limit;
    if (slot->is_still) {
        copy_slot(use.descriptor, slot, BY_WRITER);
        update_mark(use.descriptor);
    }
    unlock_file(&use);
}

void live_copy_all(bool is_last)
{
    if (file.opened.descriptor < 0)
        return;
    struct file_use use = lock_file();
    for (struct live_slot *slot = slots; slot; slot = slot->next)
        if (!is_mirrored(slot)) /* or this could put an older head over its writer's */
            copy_slot(use.descriptor, slot, is_last ? AT_END : AT_HEARTBEAT);
    update_mark(use.descriptor);
    unlock_file(&use);
}

void live_unmap_all(void)
{
    struct file_use use = lock_file();
    for (struct live_slot *slot = slots; slot; slot = slot->next) {
        unmap_slot(use.descriptor, slot);
        end_mirror(slot);
    }
    has_ended_mappings = true;
    bus_errors_release();
    unlock_file(&use);
}

void live_close(bool keep)
{
    if (keep)
        live_copy_all(true);
    section_lock(&lock);
    rank_file_close(&file, !keep);
    section_unlock(&lock);
}

/* Without the lock, which a thread of the parent may have held. */
void live_forget(void)
{
    for (struct live_slot *slot = slots; slot; slot = slot->next) {
        if (slot->state == LIVE_MAPPED)
            map_memory(slot->memory);
        end_mirror(slot);
        slot->state = LIVE_NOT_IN_FILE;
    }
    bus_errors_release();
    rank_file_close(&file, false);
}

bool live_has_faulted(void)
{
    return has_faulted;
}
