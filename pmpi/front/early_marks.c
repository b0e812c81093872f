#include "pmpi/front/early_marks.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { EARLY_DEPTH = 128, MOST_STARTED = 32 };

struct early_marks {
    size_t count;
    size_t dropped_pushes; /* on a full stack, so that their pops end no other range */
    struct early_mark {
        enum mark_kind kind;
        const void *function;
        struct mark_range range; /* its key is 0 unless this is one */
        char name[MARK_LONGEST_NAME + 1];
    } open[EARLY_DEPTH];
};

__thread struct early_marks *early_marks __attribute__((tls_model("initial-exec")));

static pthread_key_t exit_key;
static bool has_exit_key;

/* The keys of the started ranges that are open, since another thread may end one. */
static _Atomic uint64_t started[MOST_STARTED];
static atomic_uint started_count;

static bool replace_started(uint64_t old, uint64_t new)
{
    for (size_t i = 0; i < MOST_STARTED; i++) {
        uint64_t expected = old;
        if (started[i] == old && atomic_compare_exchange_strong(&started[i], &expected, new)) {
            started_count += new ? 1 : -1;
            return true;
        }
    }
    return false;
}

void early_marks_forget_range(uint64_t key)
{
    if (key & RANGE_KEY_STARTED && started_count)
        replace_started(key, 0);
}

static void free_marks(void *marks)
{
    early_marks = NULL;
    munmap(marks, sizeof *early_marks);
}

void early_marks_prepare(void)
{
    has_exit_key = pthread_key_create(&exit_key, free_marks) == 0;
}

static bool was_ended_elsewhere(const struct early_mark *mark)
{
    for (size_t i = 0; i < MOST_STARTED; i++)
        if (started[i] == mark->range.key)
            return false;
    return mark->range.key & RANGE_KEY_STARTED;
}

static void drop_ended_elsewhere(struct early_marks *marks)
{
    size_t kept = 0;
    for (size_t i = 0; i < marks->count; i++)
        if (!was_ended_elsewhere(&marks->open[i]))
            marks->open[kept++] = marks->open[i];
    marks->count = kept;
}

/* Returns NULL without room. */
static struct early_mark *add(enum mark_kind kind, const char *name)
{
    if (!early_marks && has_exit_key) {
        int saved_errno = errno;
        void *marks = mmap(NULL, sizeof *early_marks, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        early_marks = marks == MAP_FAILED ? NULL : marks;
        pthread_setspecific(exit_key, early_marks);
        errno = saved_errno;
    }
    if (!early_marks || early_marks->count == EARLY_DEPTH)
        return NULL;
    struct early_mark *mark = &early_marks->open[early_marks->count++];
    mark->kind = kind;
    mark->function = NULL;
    mark->range.key = 0;
    *(char *)mempcpy(mark->name, name, strnlen(name, MARK_LONGEST_NAME)) = '\0';
    return mark;
}

static bool is_ended_by(const struct early_mark *mark, enum mark_kind kind, const void *subject)
{
    return kind == MARK_FUNCTION_END ? mark->function == subject
                                     : mark->kind != MARK_FUNCTION && !mark->range.key &&
                                           strncmp(mark->name, subject, MARK_LONGEST_NAME) == 0;
}

/* Ending a function also ends the functions begun after it, and likewise for regions. */
static void end(enum mark_kind kind, const void *subject)
{
    struct early_marks *marks = early_marks;
    size_t after = marks ? marks->count : 0;
    while (after && !is_ended_by(&marks->open[after - 1], kind, subject))
        after--;
    if (!after)
        return;
    size_t kept = after - 1;
    for (; after < marks->count; after++)
        if (marks->open[after].range.key ||
            (marks->open[after].kind == MARK_FUNCTION) != (kind == MARK_FUNCTION_END))
            marks->open[kept++] = marks->open[after];
    marks->count = kept;
}

void early_marks_mark(enum mark_kind kind, const void *subject)
{
    if (kind >= MARK_REGION_END) {
        end(kind, subject);
        return;
    }
    struct early_mark *mark = add(kind, kind == MARK_FUNCTION ? "" : subject);
    if (mark && kind == MARK_FUNCTION)
        mark->function = subject;
}

void early_marks_begin_range(const struct mark_range *range)
{
    bool is_started = range->key & RANGE_KEY_STARTED;
    if (is_started && early_marks)
        drop_ended_elsewhere(early_marks);
    if (is_started && !replace_started(0, range->key))
        return;
    struct early_mark *mark = add(MARK_REGION, range->name);
    if (mark)
        mark->range = *range;
    else if (early_marks && !is_started)
        early_marks->dropped_pushes++;
}

void early_marks_end_range(uint64_t key)
{
    struct early_marks *marks = early_marks;
    early_marks_forget_range(key);
    if (marks && marks->dropped_pushes && !(key & RANGE_KEY_STARTED)) {
        marks->dropped_pushes--;
        return;
    }
    size_t after = marks ? marks->count : 0;
    while (after && marks->open[after - 1].range.key != key)
        after--;
    if (after)
        memmove(&marks->open[after - 1], &marks->open[after],
                (marks->count-- - after) * sizeof *marks->open);
}

static void replay_range(const struct backend *backend, struct early_mark *mark)
{
    mark->range.name = mark->name;
    if (!(mark->range.key & RANGE_KEY_STARTED) || replace_started(mark->range.key, 0))
        backend->begin_range(&mark->range);
}

void early_marks_replay(const struct backend *backend)
{
    struct early_marks *marks = early_marks;
    early_marks = NULL;
    for (struct early_mark *mark = marks->open; mark < marks->open + marks->count; mark++)
        if (mark->range.key)
            replay_range(backend, mark);
        else
            backend->mark(mark->kind, mark->kind == MARK_FUNCTION ? mark->function : mark->name);
    pthread_setspecific(exit_key, NULL);
    free_marks(marks);
}
