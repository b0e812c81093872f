#include "viewer/report/jobs/analysts.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "trace/base/order.h"
#include "trace/base/workers.h"
#include "trace/diagnosis/words.h"
#include "trace/read/memory.h"

/* A larger job gets all threads, and the memory to itself. */
enum { MOST_BYTES_BESIDE_OTHERS = 8 << 20, MOST_ANALYSTS = 64, LEAST_MEMORY_EACH = 128 << 20 };

enum { LARGEST_KEPT_BLOCK = 32 << 20 };

struct analyst {
    pid_t process; /* 0 if there is none */
    int socket;
    struct job *job; /* NULL if it has none */
};

struct analysis_queue {
    job_array *jobs;
    struct cli_options options;
    const struct job_cache *cache;
    bool takes_large;
    size_t next, done, wanted;
    unsigned count;
    struct analyst analysts[MOST_ANALYSTS];
};

static bool receive(int socket, void *data, size_t size)
{
    return recv(socket, data, size, MSG_WAITALL) == (ssize_t)size;
}

static bool transmit(int socket, const void *data, size_t size)
{
    return send(socket, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static _Noreturn void serve(const struct analysis_queue *queue, int socket)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    /* The next job can use the pages of the last. A small --memory lowers these again. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * LARGEST_KEPT_BLOCK);
    for (unsigned i = 0; i < queue->count; i++)
        if (queue->analysts[i].process)
            close(queue->analysts[i].socket);
    for (size_t index; receive(socket, &index, sizeof index);) {
        struct job *job = &queue->jobs->items[index];
        if (job_analyse(job, &queue->options) != TRACE_OK ||
            !transmit(socket, job->row, job->row->size))
            _exit(CLI_BAD_INPUT);
    }
    _exit(CLI_DONE);
}

static trace_status start(struct analysis_queue *queue, struct analyst *analyst)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return trace_fail("cannot start a process: %s", strerror(errno));
    pid_t process = fork();
    int error = errno;
    close(ends[process == 0 ? 0 : 1]);
    if (process == 0)
        serve(queue, ends[1]);
    if (process < 0) {
        close(ends[0]);
        return trace_fail("cannot start a process: %s; try fewer --threads", strerror(error));
    }
    *analyst = (struct analyst){process, ends[0], NULL};
    return TRACE_OK;
}

/* Returns its status, as from waitpid(). */
static int dismiss(struct analyst *analyst)
{
    int status = 0;
    close(analyst->socket);
    waitpid(analyst->process, &status, 0);
    *analyst = (struct analyst){0};
    return status;
}

static bool is_due(const struct analysis_queue *queue, const struct job *job)
{
    return !job->row && (job->bytes > MOST_BYTES_BESIDE_OTHERS) == queue->takes_large;
}

/* If the process has ended meanwhile, the wait for its answer shows that. */
static trace_status give_next_job(struct analysis_queue *queue, struct analyst *analyst)
{
    while (queue->next < queue->jobs->count && !is_due(queue, &queue->jobs->items[queue->next]))
        queue->next++;
    if (queue->next == queue->jobs->count)
        return TRACE_OK;
    if (!analyst->process)
        TRACE_TRY(start(queue, analyst));
    transmit(analyst->socket, &queue->next, sizeof queue->next);
    analyst->job = &queue->jobs->items[queue->next++];
    return TRACE_OK;
}

static trace_status take_row(struct analysis_queue *queue, struct analyst *analyst)
{
    struct job *job = analyst->job;
    struct job_row head;
    analyst->job = NULL;
    cli_progress("analysing the jobs", ++queue->done, queue->wanted);
    if (receive(analyst->socket, &head, sizeof head) && head.size > sizeof head &&
        (job->row = malloc(head.size))) {
        *job->row = head;
        if (receive(analyst->socket, job->row->texts, head.size - sizeof head) &&
            job_row_is_whole(job->row, head.size)) {
            job_cache_store(queue->cache, job);
            return TRACE_OK;
        }
        free(job->row);
        job->row = NULL;
    }
    int status = dismiss(analyst);
    return job_set_unreadable(
        job, words_format("its analysis ended early: %s",
                          WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it failed")
                 .text);
}

static trace_status work_off(struct analysis_queue *queue)
{
    for (;;) {
        struct pollfd busy[MOST_ANALYSTS];
        bool is_any_busy = false;
        for (unsigned i = 0; i < queue->count; i++) {
            struct analyst *analyst = &queue->analysts[i];
            if (!analyst->job)
                TRACE_TRY(give_next_job(queue, analyst));
            busy[i] = (struct pollfd){.fd = analyst->job ? analyst->socket : -1, .events = POLLIN};
            is_any_busy |= analyst->job != NULL;
        }
        if (!is_any_busy)
            return TRACE_OK;
        if (poll(busy, queue->count, -1) < 0 && errno != EINTR)
            return trace_fail("cannot wait for a process: %s", strerror(errno));
        for (unsigned i = 0; i < queue->count; i++)
            if (busy[i].revents)
                TRACE_TRY(take_row(queue, &queue->analysts[i]));
    }
}

static trace_status analyse_class(struct analysis_queue *queue, bool takes_large, unsigned threads,
                                  uint64_t memory)
{
    size_t due = 0;
    queue->takes_large = takes_large;
    queue->next = 0;
    for (size_t i = 0; i < queue->jobs->count; i++)
        due += is_due(queue, &queue->jobs->items[i]);
    uint64_t most = earlier(earlier(threads, MOST_ANALYSTS), memory / LEAST_MEMORY_EACH);
    queue->count = takes_large ? 1 : later(earlier(due, most), 1);
    queue->options.memory = memory / queue->count;
    queue->options.threads = threads / queue->count;
    trace_status status = work_off(queue);
    for (unsigned i = 0; i < queue->count; i++)
        if (queue->analysts[i].process)
            dismiss(&queue->analysts[i]);
    return status;
}

trace_status analysts_fill_rows(job_array *jobs, const struct cli_options *options,
                                const struct job_cache *cache)
{
    struct analysis_queue queue = {.jobs = jobs, .options = *options, .cache = cache};
    unsigned threads = options->threads ? options->threads : workers_available();
    uint64_t memory = options->memory ? options->memory : memory_available(&team_alone);
    for (size_t i = 0; i < jobs->count; i++)
        queue.wanted += !jobs->items[i].row;
    TRACE_TRY(analyse_class(&queue, false, threads, memory));
    return analyse_class(&queue, true, threads, memory);
}
