/*
 * job_merge RANKS DIR: merges as MPI_Finalize does, with a thread in the place of each rank. It
 * prints, as JSON, the largest and the total over the members of the bytes that each has read,
 * written, sent, received and held on the heap at once.
 */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "trace/base/order.h"
#include "trace/folder/merge.h"
#include "trace/team/team_threads.h"

enum measure { READ, WRITTEN, SENT, RECEIVED, HELD, MEASURES };

static const char *const names[MEASURES] = {"read", "written", "sent", "received", "held"};

static uint64_t (*members)[MEASURES];

/* `own` is NULL while the thread works for the team of threads, whose memory no rank would have. */
static _Thread_local uint64_t *own;
static _Thread_local int64_t held;
static _Thread_local const struct team *threads;

static void hold(int64_t bytes)
{
    if (own && (held += bytes) > (int64_t)own[HELD])
        own[HELD] = held;
}

/* Replacing the allocator also counts the OTF2 library's memory. A sanitizer needs its own. */
#ifndef __SANITIZE_ADDRESS__
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void glibc_free(void *block) __asm__("__libc_free");

#pragma GCC visibility push(default)

static void *counted(void *block)
{
    hold(malloc_usable_size(block));
    return block;
}

void *malloc(size_t size)
{
    return counted(glibc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    return counted(glibc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    int64_t before = malloc_usable_size(ptr);
    void *block = glibc_realloc(ptr, size);
    hold(block || !size ? -before : 0);
    return counted(block);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return counted(glibc_memalign(alignment, size));
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    return (*memptr = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void free(void *ptr)
{
    hold(-(int64_t)malloc_usable_size(ptr));
    glibc_free(ptr);
}

#pragma GCC visibility pop
#endif

struct counted_receiver {
    team_receiver *receive;
    void *context;
    uint64_t *counts;
};

/* Over MPI a member holds a copy of the packet that it handles. */
static trace_status receive_counted(void *context, uint32_t from, const void *data, size_t size)
{
    const struct counted_receiver *receiver = context;
    own = receiver->counts;
    own[RECEIVED] += from == threads->member ? 0 : size;
    hold(size);
    trace_status status = receiver->receive(receiver->context, from, data, size);
    hold(-(int64_t)size);
    own = NULL;
    return status;
}

static trace_status exchange(const struct team *team, const struct team_packet *packets,
                             size_t count, team_receiver *receive, void *context)
{
    for (size_t i = 0; i < count; i++)
        own[SENT] += packets[i].member == team->member ? 0 : packets[i].size;
    struct counted_receiver receiver = {receive, context, own};
    own = NULL;
    trace_status status = threads->exchange(threads, packets, count, receive_counted, &receiver);
    own = receiver.counts;
    return status;
}

/* A collective counts as its buffers. How the MPI passes them on is its own affair. */
static void reduce(const struct team *team, uint64_t *values, size_t count, enum team_operation op)
{
    (void)team;
    own[SENT] += count * sizeof *values;
    own[RECEIVED] += count * sizeof *values;
    threads->reduce(threads, values, count, op);
}

static void broadcast(const struct team *team, uint32_t root, void *data, size_t size)
{
    own[team->member == root ? SENT : RECEIVED] += size;
    threads->broadcast(threads, root, data, size);
}

static trace_status count_io(uint64_t counts[MEASURES])
{
    char text[512] = "";
    FILE *file = fopen("/proc/thread-self/io", "r");
    if (!file)
        return trace_fail("cannot read /proc/thread-self/io: %s", strerror(errno));
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *read = strstr(text, "rchar:"), *written = strstr(text, "wchar:");
    if (!read || !written)
        return trace_fail("/proc/thread-self/io has no rchar or wchar");
    counts[READ] = strtoull(read + strlen("rchar:"), NULL, 10);
    counts[WRITTEN] = strtoull(written + strlen("wchar:"), NULL, 10);
    return TRACE_OK;
}

struct job {
    uint32_t ranks;
    const char *directory;
};

static trace_status merge_as_rank(const struct team *team, void *context)
{
    const struct job *job = context;
    if (team->size != job->ranks)
        return trace_fail("only %u threads could be started", team->size);
    struct team counting = *team;
    counting.exchange = exchange;
    counting.reduce = reduce;
    counting.broadcast = broadcast;
    threads = team;
    uint64_t before[MEASURES] = {0}, *counts = members[team->member];
    TRACE_TRY(team_agree(team, count_io(before)));
    own = counts;
    trace_status status = merge_in_job(&counting, job->directory);
    own = NULL;
    TRACE_TRY(status);
    TRACE_TRY(team_agree(team, count_io(counts)));
    counts[READ] -= before[READ];
    counts[WRITTEN] -= before[WRITTEN];
    return TRACE_OK;
}

static void print_counts(uint32_t ranks)
{
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        uint64_t largest = 0, total = 0;
        for (uint32_t member = 0; member < ranks; member++) {
            largest = later(largest, members[member][measure]);
            total += members[member][measure];
        }
        printf("%s\"%s\": {\"largest\": %" PRIu64 ", \"total\": %" PRIu64 "}", measure ? ", " : "{",
               names[measure], largest, total);
    }
    puts("}");
}

/* One process has the files of all ranks open. */
static void allow_most_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct job job = {strtoul(argv[1], NULL, 10), argv[2]};
    if (!(members = calloc(job.ranks, sizeof *members)))
        return 2;
    allow_most_files();
    trace_status status = team_run_threads(job.ranks, merge_as_rank, &job);
    fputs(status == TRACE_OK ? merge_remark_in_job() : trace_error(), stderr);
    if (status == TRACE_OK)
        print_counts(job.ranks);
    free(members);
    return status != TRACE_OK;
}
