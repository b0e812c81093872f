#include "trace/team/team_threads.h"

#include <pthread.h>
#include <string.h>

#include "trace/base/order.h"

struct incoming_packet {
    uint32_t from;
    const struct team_packet *packet; /* in the sender's array */
};

struct member {
    struct thread_team *shared;
    pthread_t thread;
    pthread_mutex_t lock; /* for adding to `incoming` */
    ARRAY(struct incoming_packet) incoming;
    /* What it shows the others between two barriers. */
    const void *data;
};

struct thread_team {
    team_job *job;
    void *context;
    pthread_mutex_t start; /* held until the size is known */
    pthread_barrier_t barrier;
    uint32_t size;
    struct member members[];
};

static const struct member *share(const struct team *team, const void *data)
{
    struct thread_team *shared = team->transport;
    shared->members[team->member].data = data;
    pthread_barrier_wait(&shared->barrier);
    return shared->members;
}

static void wait_for_all(const struct team *team)
{
    pthread_barrier_wait(&((struct thread_team *)team->transport)->barrier);
}

static trace_status post_packet(struct member *to, struct incoming_packet incoming)
{
    pthread_mutex_lock(&to->lock);
    trace_status status = array_push(&to->incoming, incoming);
    pthread_mutex_unlock(&to->lock);
    return status;
}

static int compare_incoming(const void *left, const void *right)
{
    const struct incoming_packet *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->packet, b->packet);
}

/* Packets are taken in the order of their senders, so that no result depends on the scheduler. */
static trace_status exchange(const struct team *team, const struct team_packet *packets,
                             size_t count, team_receiver *receive, void *context)
{
    struct member *members = ((struct thread_team *)team->transport)->members;
    struct member *own = &members[team->member];
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < count && status == TRACE_OK; i++)
        status = post_packet(&members[packets[i].member],
                             (struct incoming_packet){team->member, &packets[i]});
    wait_for_all(team);
    array_sort(&own->incoming, compare_incoming);
    for (size_t i = 0; i < own->incoming.count && status == TRACE_OK; i++) {
        const struct incoming_packet *next = &own->incoming.items[i];
        status = receive(context, next->from, next->packet->data, next->packet->size);
    }
    own->incoming.count = 0;
    wait_for_all(team);
    return status;
}

/* The last member does it for all. */
static void reduce(const struct team *team, uint64_t *values, size_t count, enum team_operation op)
{
    const struct member *members = share(team, values);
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
    const struct member *members = share(team, data);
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
    for (uint32_t i = 0; i < shared->size; i++)
        pthread_mutex_init(&shared->members[i].lock, NULL);
    pthread_barrier_init(&shared->barrier, NULL, shared->size);
    pthread_mutex_unlock(&shared->start);
    trace_status status = serve(shared, 0);
    for (uint32_t i = 1; i < shared->size; i++)
        pthread_join(shared->members[i].thread, NULL);
    for (uint32_t i = 0; i < shared->size; i++) {
        pthread_mutex_destroy(&shared->members[i].lock);
        array_free(&shared->members[i].incoming);
    }
    pthread_barrier_destroy(&shared->barrier);
    free(shared);
    return status;
}
