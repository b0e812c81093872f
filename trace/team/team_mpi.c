#include "trace/team/team_mpi.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* MPI's counts are ints, so large packets travel in pieces. The last piece has its own tag. */
enum { PIECE_SIZE = 1 << 30, TAG_MORE = 1, TAG_LAST, TAG_DIRECT, TAG_FAILED };
enum { SENDS_IN_FLIGHT = 64, SPINS_BEFORE_YIELDING = 64, SECONDS_FOR_LAST_SENDS = 2 };

static struct transport {
    MPI_Comm *comm;
    int member, size;
    char failure[160]; /* empty while all is well */
    /* A collective cannot be cancelled, so it may write here long after a failure. */
    uint64_t buffer[1 << 15];
} transport;

struct outbox {
    const struct team_packet *packets;
    size_t left, sent_of_first;
    MPI_Request requests[SENDS_IN_FLIGHT];
    int in_flight;
};

struct inbox {
    team_receiver *receive;
    void *context;
    byte_array bytes;
    int source; /* of a packet that is partly here */
    trace_status status;
};

int team_start_send(const void *data, int size, int to, int tag, MPI_Comm comm, bool synchronous,
                    MPI_Request *request)
{
    int error = (synchronous ? PMPI_Ssend_init : PMPI_Send_init)(data, size, MPI_BYTE, to, tag,
                                                                 comm, request);
    return error == MPI_SUCCESS ? PMPI_Start(request) : error;
}

/* Waits a little for sends that may never be received, and frees them. */
static void give_up_sends(MPI_Request *requests, int count)
{
    time_t deadline = time(NULL) + SECONDS_FOR_LAST_SENDS;
    for (int i = 0; i < count; i++) {
        int done = 0;
        while (PMPI_Test(&requests[i], &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done &&
               time(NULL) < deadline)
            sched_yield();
        PMPI_Request_free(&requests[i]);
    }
}

/* Each member that learns of the failure passes it on, so that it reaches all in log(size) steps.
 */
static void spread_failure(void)
{
    MPI_Request requests[32];
    int count = 0;
    for (int64_t step = 1; step < transport.size; step *= 2)
        count += team_start_send(transport.failure, sizeof transport.failure,
                                 (transport.member + step) % transport.size, TAG_FAILED,
                                 *transport.comm, false, &requests[count]) == MPI_SUCCESS;
    give_up_sends(requests, count);
}

static void fail(const char *cause)
{
    if (*transport.failure)
        return;
    snprintf(transport.failure, sizeof transport.failure,
             "rank %d could not reach the others (%.100s)", transport.member, cause);
    spread_failure();
}

/* Takes the result of an MPI call. Returns whether all is still well. */
static bool check(int error)
{
    if (error != MPI_SUCCESS) {
        char text[MPI_MAX_ERROR_STRING] = "an MPI call failed";
        int class = MPI_ERR_OTHER, length;
        PMPI_Error_class(error, &class);
        PMPI_Error_string(class, text, &length);
        fail(text);
    }
    return !*transport.failure;
}

static void receive_failure(int from)
{
    int error = PMPI_Recv(transport.failure, sizeof transport.failure, MPI_BYTE, from, TAG_FAILED,
                          *transport.comm, MPI_STATUS_IGNORE);
    if (*transport.failure)
        spread_failure();
    check(error);
}

/* Members may outnumber the cores, and some MPIs spin. Returns whether to go on waiting. */
static bool pause_and_listen(void)
{
    MPI_Status notice;
    int arrived = 0;
    sched_yield();
    if (!*transport.failure &&
        check(PMPI_Iprobe(MPI_ANY_SOURCE, TAG_FAILED, *transport.comm, &arrived, &notice)) &&
        arrived)
        receive_failure(notice.MPI_SOURCE);
    return !*transport.failure;
}

/* Returns false if the transport fails first. */
static bool await(MPI_Request *request, int spins)
{
    for (int done = 0; check(PMPI_Test(request, &done, MPI_STATUS_IGNORE)) && !done;)
        if (spins-- <= 0 && !pause_and_listen())
            break;
    return !*transport.failure;
}

/* These two spin at first, since their round trips measure clocks. */
bool team_mpi_send(uint32_t to, const void *data, int size)
{
    MPI_Request request;
    if (*transport.failure)
        return false;
    memcpy(transport.buffer, data, size);
    if (!check(team_start_send(transport.buffer, size, to, TAG_DIRECT, *transport.comm, false,
                               &request)))
        return false;
    await(&request, SPINS_BEFORE_YIELDING);
    return check(PMPI_Request_free(&request));
}

bool team_mpi_receive(uint32_t from, void *data, int size)
{
    MPI_Request request;
    if (*transport.failure || !check(PMPI_Irecv(transport.buffer, size, MPI_BYTE, from, TAG_DIRECT,
                                                *transport.comm, &request)))
        return false;
    if (!await(&request, SPINS_BEFORE_YIELDING)) {
        if (request != MPI_REQUEST_NULL && PMPI_Cancel(&request) == MPI_SUCCESS)
            PMPI_Request_free(&request);
        return false;
    }
    memcpy(data, transport.buffer, size);
    return true;
}

/* Returns whether every packet has been received. */
static bool outbox_advance(struct outbox *out)
{
    for (int i = out->in_flight - 1, done = 0; i >= 0; i--) {
        if (check(PMPI_Test(&out->requests[i], &done, MPI_STATUS_IGNORE)) && done) {
            PMPI_Request_free(&out->requests[i]);
            out->requests[i] = out->requests[--out->in_flight];
        }
    }
    while (out->left && out->in_flight < SENDS_IN_FLIGHT && !*transport.failure) {
        size_t rest = out->packets->size - out->sent_of_first;
        bool last = rest <= PIECE_SIZE;
        out->in_flight += check(team_start_send(
            rest ? (const char *)out->packets->data + out->sent_of_first : "",
            last ? rest : PIECE_SIZE, out->packets->member, last ? TAG_LAST : TAG_MORE,
            *transport.comm, true, &out->requests[out->in_flight]));
        out->sent_of_first = last ? 0 : out->sent_of_first + PIECE_SIZE;
        out->packets += last;
        out->left -= last;
    }
    return out->in_flight == 0 && !*transport.failure;
}

/* Returns whether a piece arrived. */
static bool inbox_advance(struct inbox *in)
{
    MPI_Status piece;
    int arrived = 0, size;
    if (*transport.failure ||
        !check(PMPI_Iprobe(in->source, MPI_ANY_TAG, *transport.comm, &arrived, &piece)) ||
        !arrived || piece.MPI_TAG == TAG_FAILED || !check(PMPI_Get_count(&piece, MPI_BYTE, &size)))
        return false;
    if (array_reserve(&in->bytes, in->bytes.count + size + 1) != TRACE_OK) {
        fail("it has no memory for their messages");
        return false;
    }
    if (!check(PMPI_Recv(in->bytes.items + in->bytes.count, size, MPI_BYTE, piece.MPI_SOURCE,
                         piece.MPI_TAG, *transport.comm, MPI_STATUS_IGNORE)))
        return false;
    in->bytes.count += size;
    in->source = piece.MPI_TAG == TAG_MORE ? piece.MPI_SOURCE : MPI_ANY_SOURCE;
    if (piece.MPI_TAG == TAG_LAST) {
        /* After the receiver has failed, packets are still taken, so that their senders end. */
        if (in->status == TRACE_OK)
            in->status =
                in->receive(in->context, piece.MPI_SOURCE, in->bytes.items, in->bytes.count);
        in->bytes.count = 0;
    }
    return true;
}

/* Sends are synchronous, so once all members have joined the barrier nothing is in flight. */
static trace_status exchange(const struct team *team, const struct team_packet *packets,
                             size_t count, team_receiver *receive, void *context)
{
    (void)team;
    struct outbox out = {.packets = packets, .left = count};
    struct inbox in = {.receive = receive, .context = context, .source = MPI_ANY_SOURCE};
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int finished = 0; !finished && !*transport.failure;) {
        if (barrier != MPI_REQUEST_NULL)
            check(PMPI_Test(&barrier, &finished, MPI_STATUS_IGNORE));
        else if (outbox_advance(&out))
            check(PMPI_Ibarrier(*transport.comm, &barrier));
        if (!finished && !inbox_advance(&in))
            pause_and_listen();
    }
    /* A receiver that has not yet heard of a failure may still be reading our packets. */
    give_up_sends(out.requests, out.in_flight);
    array_free(&in.bytes);
    return in.status;
}

/* Some MPIs compare unsigned values as signed. With the top bit flipped, signed order is right. */
static void flip_top_bits(uint64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] ^= UINT64_C(1) << 63;
}

static void reduce(const struct team *team, uint64_t *values, size_t count, enum team_operation op)
{
    (void)team;
    for (size_t at = 0; at < count && !*transport.failure; at += COUNT_OF(transport.buffer)) {
        size_t part =
            count - at < COUNT_OF(transport.buffer) ? count - at : COUNT_OF(transport.buffer);
        MPI_Request request;
        memcpy(transport.buffer, values + at, part * sizeof *values);
        flip_top_bits(transport.buffer, op == TEAM_SUM ? 0 : part);
        if (!check(PMPI_Iallreduce(MPI_IN_PLACE, transport.buffer, part,
                                   op == TEAM_SUM ? MPI_UINT64_T : MPI_INT64_T,
                                   op == TEAM_SUM   ? MPI_SUM
                                   : op == TEAM_MIN ? MPI_MIN
                                                    : MPI_MAX,
                                   *transport.comm, &request)) ||
            !await(&request, 0))
            return;
        flip_top_bits(transport.buffer, op == TEAM_SUM ? 0 : part);
        memcpy(values + at, transport.buffer, part * sizeof *values);
    }
}

static void broadcast(const struct team *team, uint32_t root, void *data, size_t size)
{
    for (size_t at = 0; at < size && !*transport.failure; at += sizeof transport.buffer) {
        size_t part = size - at < sizeof transport.buffer ? size - at : sizeof transport.buffer;
        MPI_Request request;
        if (team->member == root)
            memcpy(transport.buffer, (char *)data + at, part);
        if (check(PMPI_Ibcast(transport.buffer, part, MPI_BYTE, root, *transport.comm, &request)) &&
            await(&request, 0))
            memcpy((char *)data + at, transport.buffer, part);
    }
}

static const char *failure(const struct team *team)
{
    (void)team;
    return *transport.failure ? transport.failure : NULL;
}

struct team team_over_mpi(MPI_Comm *comm)
{
    transport.comm = comm;
    *transport.failure = '\0';
    PMPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(*comm, &transport.member);
    PMPI_Comm_size(*comm, &transport.size);
    return (struct team){transport.member, transport.size, &transport,         exchange,
                         reduce,           broadcast,      transport.size > 1, failure};
}
