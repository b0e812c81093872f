#include "trace/team/team_mpi.h"

#include <sched.h>

/* MPI's counts are ints, so large packets travel in pieces. The last piece has its own tag. */
enum { PIECE_SIZE = 1 << 30, TAG_MORE = 1, TAG_LAST = 2, SENDS_IN_FLIGHT = 64 };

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

static MPI_Comm comm_of(const struct team *team)
{
    return *(MPI_Comm *)team->transport;
}

/* Yields while it waits: members may outnumber the cores, and some MPIs spin. */
static void await(MPI_Request *request)
{
    for (int done; PMPI_Test(request, &done, MPI_STATUS_IGNORE), !done;)
        sched_yield();
}

int team_start_send(const void *data, int size, int to, int tag, MPI_Comm comm, bool synchronous,
                    MPI_Request *request)
{
    int error = (synchronous ? PMPI_Ssend_init : PMPI_Send_init)(data, size, MPI_BYTE, to, tag,
                                                                 comm, request);
    return error == MPI_SUCCESS ? PMPI_Start(request) : error;
}

/* Returns whether every packet has been received. */
static bool outbox_advance(struct outbox *out, MPI_Comm comm)
{
    for (int i = out->in_flight - 1, done; i >= 0; i--) {
        PMPI_Test(&out->requests[i], &done, MPI_STATUS_IGNORE);
        if (done) {
            PMPI_Request_free(&out->requests[i]);
            out->requests[i] = out->requests[--out->in_flight];
        }
    }
    while (out->left && out->in_flight < SENDS_IN_FLIGHT) {
        size_t rest = out->packets->size - out->sent_of_first;
        bool last = rest <= PIECE_SIZE;
        team_start_send(rest ? (const char *)out->packets->data + out->sent_of_first : "",
                        last ? rest : PIECE_SIZE, out->packets->member, last ? TAG_LAST : TAG_MORE,
                        comm, true, &out->requests[out->in_flight++]);
        out->sent_of_first = last ? 0 : out->sent_of_first + PIECE_SIZE;
        out->packets += last;
        out->left -= last;
    }
    return out->in_flight == 0;
}

/* Returns whether a piece arrived. */
static bool inbox_advance(struct inbox *in, MPI_Comm comm)
{
    MPI_Status piece;
    int arrived, size;
    PMPI_Iprobe(in->source, MPI_ANY_TAG, comm, &arrived, &piece);
    if (!arrived)
        return false;
    PMPI_Get_count(&piece, MPI_BYTE, &size);
    if (in->status == TRACE_OK)
        in->status = array_reserve(&in->bytes, in->bytes.count + size + 1);
    /* After a failure pieces are still taken, truncated to nothing, so that their senders end. */
    bool keep = in->status == TRACE_OK;
    PMPI_Recv(keep ? in->bytes.items + in->bytes.count : NULL, keep ? size : 0, MPI_BYTE,
              piece.MPI_SOURCE, piece.MPI_TAG, comm, MPI_STATUS_IGNORE);
    in->bytes.count += size;
    in->source = piece.MPI_TAG == TAG_MORE ? piece.MPI_SOURCE : MPI_ANY_SOURCE;
    if (piece.MPI_TAG == TAG_LAST) {
        if (keep)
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
    MPI_Comm comm = comm_of(team);
    struct outbox out = {.packets = packets, .left = count};
    struct inbox in = {.receive = receive, .context = context, .source = MPI_ANY_SOURCE};
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int finished = 0; !finished;) {
        if (barrier != MPI_REQUEST_NULL)
            PMPI_Test(&barrier, &finished, MPI_STATUS_IGNORE);
        else if (outbox_advance(&out, comm))
            PMPI_Ibarrier(comm, &barrier);
        if (!finished && !inbox_advance(&in, comm))
            sched_yield();
    }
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
    const size_t most = PIECE_SIZE / sizeof *values;
    flip_top_bits(values, op == TEAM_SUM ? 0 : count);
    for (size_t at = 0; at < count; at += most) {
        MPI_Request request;
        PMPI_Iallreduce(MPI_IN_PLACE, values + at, count - at < most ? count - at : most,
                        op == TEAM_SUM ? MPI_UINT64_T : MPI_INT64_T,
                        op == TEAM_SUM   ? MPI_SUM
                        : op == TEAM_MIN ? MPI_MIN
                                         : MPI_MAX,
                        comm_of(team), &request);
        await(&request);
    }
    flip_top_bits(values, op == TEAM_SUM ? 0 : count);
}

static void broadcast(const struct team *team, uint32_t root, void *data, size_t size)
{
    for (size_t at = 0; at < size; at += PIECE_SIZE) {
        MPI_Request request;
        PMPI_Ibcast((char *)data + at, size - at < PIECE_SIZE ? size - at : PIECE_SIZE, MPI_BYTE,
                    root, comm_of(team), &request);
        await(&request);
    }
}

struct team team_over_mpi(MPI_Comm *comm)
{
    int rank, size;
    PMPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
    PMPI_Comm_rank(*comm, &rank);
    PMPI_Comm_size(*comm, &size);
    return (struct team){rank, size, comm, exchange, reduce, broadcast, size > 1};
}
