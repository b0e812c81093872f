#include "trace/journal/journal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/order.h"
#include "trace/journal/journal.h"

/* Asking for a file's holes makes some file systems flush it, so a small room is simply read. */
enum { MOST_ROOM_READ = 4 << 20 };

/* Launchers deal ranks out in blocks or in turn, so the next is on this node or the one after. */
static _Thread_local uint32_t expected_node;

void journal_path(char path[PATH_MAX], const char *folder, uint32_t number, const char *suffix)
{
    char name[32];
    snprintf(name, sizeof name, "%u%s", number, suffix);
    file_join(path, folder, name);
}

void journal_file_expect_node(uint32_t node)
{
    expected_node = node;
}

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool journal_file_find_first_rank(const char *folder, uint32_t node, uint32_t *rank)
{
    char path[PATH_MAX];
    journal_path(path, folder, node, NODE_SUFFIX);
    int file = open_to_read(path);
    if (file < 0)
        return false;
    bool found = file_read_at(file, rank, sizeof *rank, node_entry_offset(0)) == sizeof *rank;
    close(file);
    return found;
}

/* Returns the header's `ranks` if the rank is not among them. */
static uint32_t find_entry(int file, const struct node_header *header, uint32_t rank)
{
    struct node_entry entries[128];
    for (uint32_t first = 0; first < header->ranks; first += COUNT_OF(entries)) {
        ssize_t size = file_read_at(file, entries, sizeof entries, node_entry_offset(first));
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++)
            if (entries[i].rank == rank)
                return earlier(first + i, header->ranks);
    }
    return header->ranks;
}

/* A file that is missing or makes no sense leaves a header without ranks. */
static trace_status search_node(const char *folder, uint32_t node, uint32_t rank,
                                struct node_header *header, uint32_t *index)
{
    char path[PATH_MAX];
    journal_path(path, folder, node, NODE_SUFFIX);
    *header = (struct node_header){0};
    *index = 0;
    int file = open_to_read(path);
    if (file < 0)
        return errno == ENOENT ? TRACE_OK : trace_fail("cannot read %s: %s", path, strerror(errno));
    bool is_node = file_read_at(file, header, sizeof *header, 0) == sizeof *header &&
                   memcmp(header->magic, NODE_MAGIC, sizeof header->magic) == 0;
    uint32_t version = is_node ? header->version : 0;
    if (version != NODE_VERSION || header->node != node || header->nodes > JOURNAL_MAX_RANKS ||
        header->ranks > JOURNAL_MAX_RANKS || header->room < sizeof(struct journal_header) ||
        header->room > (uint64_t)INT64_MAX / 2 / (header->ranks + 1))
        *header = (struct node_header){0};
    *index = find_entry(file, header, rank);
    close(file);
    return version <= NODE_VERSION
               ? TRACE_OK
               : trace_fail("%s has format version %u, and this mpitrace reads up to %d: use the "
                            "newer mpitrace that wrote it",
                            path, version, NODE_VERSION);
}

trace_status journal_file_find_parts(const char *folder, uint32_t rank,
                                     struct journal_file *journal, struct journal_file *live)
{
    struct node_header header = {0};
    uint32_t index = 0, starts[] = {expected_node, 0, 1};
    for (size_t i = 0; i < COUNT_OF(starts) && !header.ranks; i++)
        TRACE_TRY(search_node(folder, starts[i], rank, &header, &index));
    uint32_t first = header.node, nodes = header.nodes;
    for (uint32_t step = 1; step < nodes && index == header.ranks; step++)
        TRACE_TRY(search_node(folder, (first + step) % nodes, rank, &header, &index));
    if (index == header.ranks)
        return TRACE_OK;
    expected_node = header.node;
    *journal = (struct journal_file){-1, header.node, node_find_part(&header, index, false), 0};
    *live = (struct journal_file){-1, header.node, node_find_part(&header, index, true), 0};
    return TRACE_OK;
}

static const char *name_file(char path[PATH_MAX], const struct journal_file *file,
                             const char *folder, uint32_t rank, const char *suffix)
{
    journal_path(path, folder, file->part.start ? file->node : rank,
                 file->part.start ? NODE_SUFFIX : suffix);
    return path;
}

trace_status journal_file_fail(const struct journal_file *file, const char *folder, uint32_t rank,
                               const char *suffix)
{
    char path[PATH_MAX];
    return trace_fail("cannot read %s: %s", name_file(path, file, folder, rank, suffix),
                      strerror(errno));
}

static uint32_t read_mark(const struct journal_file *file)
{
    uint32_t mark = 0;
    (void)file_read_at(file->descriptor, &mark, sizeof mark, file->part.mark);
    return mark;
}

trace_status journal_file_open(struct journal_file *file, const char *folder, uint32_t rank,
                               const char *suffix)
{
    char path[PATH_MAX];
    file->descriptor = open_to_read(name_file(path, file, folder, rank, suffix));
    if (file->descriptor >= 0 && file->part.stride && read_mark(file) == NODE_LIVE_REMOVED) {
        journal_file_close(file);
        errno = ENOENT;
    }
    return file->descriptor >= 0 || errno == ENOENT ? TRACE_OK
                                                    : journal_file_fail(file, folder, rank, suffix);
}

void journal_file_close(struct journal_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

/* The offset in a journal's room from which there is only a hole. */
static uint64_t find_last_hole(const struct journal_file *file)
{
    const struct node_part *part = &file->part;
    off_t end = part->start + part->room, hole = part->start;
    for (off_t data; part->room > MOST_ROOM_READ && hole >= 0 && hole < end;
         hole = lseek(file->descriptor, data, SEEK_HOLE)) {
        data = lseek(file->descriptor, hole, SEEK_DATA);
        if (data >= end || (data < 0 && errno == ENXIO))
            return hole - part->start;
    }
    return part->room;
}

/* The end of the last byte that is not zero, or the known size. */
static off_t find_last_byte(const struct journal_file *file, uint8_t *buffer)
{
    for (uint64_t end = find_last_hole(file), start; end > file->known_size; end = start) {
        start = end - earlier(end - file->known_size, JOURNAL_SLOT_SIZE);
        ssize_t size =
            file_read_at(file->descriptor, buffer, end - start, file->part.start + start);
        if (size < 0)
            return -1;
        if (size == 0 || (buffer[0] == 0 && memcmp(buffer, buffer + 1, size - 1) == 0))
            continue;
        while (!buffer[size - 1])
            size--;
        return start + size;
    }
    return file->known_size;
}

/* The header or block that holds the last such byte may go on with zeros. */
static off_t find_end(const struct journal_file *file, uint64_t last, uint8_t *buffer)
{
    static const uint32_t magic = JOURNAL_BLOCK_MAGIC;
    uint64_t start = last - earlier(last, JOURNAL_MAX_BLOCK_SIZE);
    uint64_t end = later(last, sizeof(struct journal_header));
    ssize_t size = file_read_at(file->descriptor, buffer,
                                earlier(last + JOURNAL_MAX_BLOCK_SIZE, file->part.room) - start,
                                file->part.start + start);
    if (size < 0)
        return -1;
    for (const uint8_t *at = buffer, *stop = buffer + size;
         (at = memmem(at, stop - at, &magic, sizeof magic)) && start + (at - buffer) < last; at++) {
        struct journal_block head;
        if (!journal_block_is_intact(at, stop - at))
            continue;
        memcpy(&head, at, sizeof head);
        end = later(end, start + (at - buffer) + sizeof head + head.size);
    }
    return end;
}

static off_t measure_journal(const struct journal_file *file)
{
    uint8_t *buffer = malloc(2 * (size_t)JOURNAL_MAX_BLOCK_SIZE);
    if (!buffer)
        return -1;
    off_t size = find_last_byte(file, buffer);
    if (size > (off_t)file->known_size)
        size = find_end(file, size, buffer);
    free(buffer);
    return size;
}

/* Another rank's slots may have made the file longer. Then this one's further slots are unused. */
static off_t measure_slots(const struct journal_file *file)
{
    const struct node_part *part = &file->part;
    off_t end = lseek(file->descriptor, 0, SEEK_END);
    if (end < 0)
        return -1;
    uint64_t span = end - earlier(end, part->start), mark = read_mark(file);
    uint64_t size =
        span / part->stride * JOURNAL_SLOT_SIZE + earlier(span % part->stride, JOURNAL_SLOT_SIZE);
    return size + (size % JOURNAL_SLOT_SIZE || mark >= JOURNAL_SLOT_SIZE ? 0 : mark);
}

static off_t measure(const struct journal_file *file)
{
    return file->part.stride ? measure_slots(file)
           : file->part.room ? measure_journal(file)
                             : lseek(file->descriptor, 0, SEEK_END);
}

off_t journal_file_size(struct journal_file *file)
{
    off_t size = measure(file);
    if (size >= 0)
        file->known_size = size;
    return size;
}

/* The bytes of a live file's mark lie beyond the node's file, and are zeros. */
static ssize_t read_part(const struct journal_file *file, uint8_t *data, size_t size,
                         uint64_t offset)
{
    for (size_t done = 0, wanted; done < size; done += wanted) {
        wanted = earlier(size - done, JOURNAL_SLOT_SIZE - (offset + done) % JOURNAL_SLOT_SIZE);
        ssize_t found = file_read_at(file->descriptor, data + done, wanted,
                                     node_part_position(&file->part, offset + done));
        if (found < 0)
            return -1;
        memset(data + done + found, 0, wanted - found);
    }
    return size;
}

ssize_t journal_file_read(const struct journal_file *file, void *data, size_t size, uint64_t offset)
{
    if (!file->part.start)
        return file_read_at(file->descriptor, data, size, offset);
    off_t end = offset + size <= file->known_size ? (off_t)file->known_size : measure(file);
    return end < 0 ? -1 : read_part(file, data, earlier(size, end - earlier(offset, end)), offset);
}

enum journal_lock journal_file_lock(const struct journal_file *file)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = file->part.start, .l_len = file->part.room};
    if (fcntl(file->descriptor, F_OFD_GETLK, &lock) != 0)
        return JOURNAL_LOCK_UNKNOWN;
    return lock.l_type == F_UNLCK ? JOURNAL_UNLOCKED : JOURNAL_LOCKED;
}
