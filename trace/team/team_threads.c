#include "trace/team/team_threads.h"

#include <pthread.h>
#include <string.h>

struct member {
    struct thread_team *shared;
    pthread_t thread;
    /* What it shows the others between two barriers. */
    const void *data;
    size_t count;
};

struct thread_team {
    team_job *job;
    void *context;
    pthread_mutex_t start; /* held until the size is known */
    pthread_barrier_t barrier;
    uint32_t size;
    struct member members[];
};

static const struct member *share(const struct team *team, const void *data, size_t count)
{
    struct thread_team *shared = team->transport;
    shared->members[team->member].data = data;
    shared->members[team->member].count = count;
    pthread_barrier_wait(&shared->barrier);
    return shared->members;
}

static void wait_for_all(const struct team *team)
{
    pthread_barrier_wait(&((struct thread_team *)team->transport)->barrier);
}

static trace_status exchange(const struct team *team, const struct team_packet *packets,
                             size_t count, team_receiver *receive, void *context)
{
    const struct member *members = share(team, packets, count);
    trace_status status = TRACE_OK;
    for (uint32_t from = 0; from < team->size; from++) {
        const struct team_packet *theirs = members[from].data;
        for (size_t i = 0; i < members[from].count && status == TRACE_OK; i++)
            if (theirs[i].member == team->member)
                status = receive(context, from, theirs[i].data, theirs[i].size);
    }
    wait_for_all(team);
    return status;
}

/* The last member does it for all. */
static void reduce(const struct team *team, uint64_t *values, size_t count, enum team_operation op)
{
    const struct member *members = share(team, values, count);
    uint32_t others = team->member == team->size - 1 ? team->member : 0;
    for (uint32_t other = 0; other < others; other++) {
        const uint64_t *theirs = members[other].data;
        for (size_t i = 0; i < count; i++)
            if (op == TEAM_SUM)
                values[i] += theirs[i];
            else if (op == TEAM_MIN ? theirs[i] < values[i] : theirs[i] > values[i])
                values[i] = theirs[i];
    }
    for (uint32_t other = 0; other < others && count; other++)
        memcpy((void *)members[other].data, values, count * sizeof *values);
    wait_for_all(team);
}

static void broadcast(const struct team *team, uint32_t root, void *data, size_t size)
{
    const struct member *members = share(team, data, size);
    if (team->member != root && size)
        memcpy(data, members[root].data, size);
    wait_for_all(team);
}

static trace_status serve(struct thread_team *shared, uint32_t member)
{
    struct team team = {member, shared->size, shared, exchange, reduce, broadcast, false, NULL};
    return shared->job(&team, shared->context);
}

static void *start_member(void *argument)
{
    struct member *member = argument;
    pthread_mutex_lock(&member->shared->start);
    pthread_mutex_unlock(&member->shared->start);
    serve(member->shared, member - member->shared->members);
    return NULL;
}

trace_status team_run_threads(uint32_t size, team_job *job, void *context)
{
    struct thread_team *shared = calloc(1, sizeof *shared + (size + 1) * sizeof *shared->members);
    if (!shared)
        return trace_no_memory();
    *shared = (struct thread_team){job, context, PTHREAD_MUTEX_INITIALIZER, .size = 1};
    pthread_mutex_lock(&shared->start);
    /* Threads that cannot be had only make the work slower. */
    for (struct member *next = &shared->members[1]; shared->size < size; shared->size++, next++) {
        next->shared = shared;
        if (pthread_create(&next->thread, NULL, start_member, next) != 0)
            break;
    }
    pthread_barrier_init(&shared->barrier, NULL, shared->size);
    pthread_mutex_unlock(&shared->start);
    trace_status status = serve(shared, 0);
    for (uint32_t i = 1; i < shared->size; i++)
        pthread_join(shared->members[i].thread, NULL);
    pthread_barrier_destroy(&shared->barrier);
    free(shared);
    return status;
}
