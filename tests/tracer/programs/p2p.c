/* Every way of sending and receiving, between two ranks. Receive buffers are larger than messages.
 */
#include "program.h"

enum { ROOM = 100000, SEVERAL = 40 };

static int out[ROOM], in[SEVERAL][ROOM], other;

typedef int blocking_send(const void *, int, MPI_Datatype, int, int, MPI_Comm);
typedef int posting_send(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void send_modes(void)
{
    blocking_send *blocking[] = {MPI_Send, MPI_Bsend, MPI_Ssend, MPI_Rsend};
    posting_send *nonblocking[] = {MPI_Isend, MPI_Ibsend, MPI_Issend, MPI_Irsend};
    posting_send *persistent[] = {MPI_Send_init, MPI_Bsend_init, MPI_Ssend_init, MPI_Rsend_init};
    static char buffer[ROOM];
    void *detached;
    int detached_size;
    MPI_Buffer_attach(buffer, sizeof buffer);
    for (int mode = 0; mode < 4; mode++) {
        MPI_Request requests[6];
        for (int i = 0; i < 3; i++)
            MPI_Irecv(in[i], ROOM, MPI_INT, other, mode, MPI_COMM_WORLD, &requests[i]);
        MPI_Recv_init(in[3], ROOM, MPI_INT, other, mode, MPI_COMM_WORLD, &requests[3]);
        MPI_Start(&requests[3]);
        MPI_Barrier(MPI_COMM_WORLD);
        blocking[mode](out, 1 + mode, MPI_INT, other, mode, MPI_COMM_WORLD);
        nonblocking[mode](out, 10 + mode, MPI_INT, other, mode, MPI_COMM_WORLD, &requests[4]);
        persistent[mode](out, 100 + mode, MPI_INT, other, mode, MPI_COMM_WORLD, &requests[5]);
        MPI_Startall(1, &requests[5]);
        MPI_Wait(&requests[5], MPI_STATUS_IGNORE);
        MPI_Wait(&requests[5], MPI_STATUS_IGNORE); /* inactive */
        MPI_Start(&requests[5]);
        MPI_Waitall(6, requests, MPI_STATUSES_IGNORE);
        MPI_Request_free(&requests[3]);
        MPI_Request_free(&requests[5]);
        sent_many(other, 4, 4L * (211 + 4 * mode));
    }
    MPI_Buffer_detach(&detached, &detached_size);
}

static int complete_some(int form, int count, MPI_Request *requests, MPI_Status *statuses)
{
    int done = 0, index, indices[2 * SEVERAL];
    switch (form) {
    case 0:
        MPI_Waitall(count, requests, statuses);
        return count;
    case 1:
        MPI_Waitany(count, requests, &index, statuses);
        return 1;
    case 2:
        MPI_Waitsome(count, requests, &done, indices, statuses);
        return done;
    case 3:
        MPI_Testall(count, requests, &done, statuses);
        return done * count;
    case 4:
        MPI_Testany(count, requests, &index, &done, statuses);
        return done;
    case 5:
        MPI_Testsome(count, requests, &done, indices, statuses);
        return done;
    default:
        for (index = count - 1; requests[index] == MPI_REQUEST_NULL;)
            index--;
        if (form == 6)
            MPI_Test(&requests[index], &done, statuses);
        else if (MPI_Request_get_status(requests[index], &done, statuses), done)
            MPI_Wait(&requests[index], statuses);
        return done;
    }
}

static void completion_forms(int messages, int ignore_statuses)
{
    for (int form = 0; form < 8; form++) {
        MPI_Request requests[2 * SEVERAL];
        MPI_Status statuses[2 * SEVERAL];
        long bytes = 0;
        for (int i = 0; i < messages; i++) {
            int count = i == 1 ? 50000 : i + form;
            MPI_Irecv(in[i], ROOM, MPI_INT, i % 2 ? MPI_ANY_SOURCE : other, i % 3 ? MPI_ANY_TAG : i,
                      MPI_COMM_WORLD, &requests[i]);
            MPI_Isend(out, count, MPI_INT, other, i, MPI_COMM_WORLD, &requests[messages + i]);
            bytes += 4L * count;
        }
        for (int left = 2 * messages; left > 0;)
            left -= complete_some(form, 2 * messages, requests,
                                  ignore_statuses ? MPI_STATUSES_IGNORE : statuses);
        sent_many(other, messages, bytes);
    }
}

static void exchanges(void)
{
    MPI_Status status;
    MPI_Sendrecv(out, 3 + rank, MPI_INT, other, 1, in, ROOM, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG,
                 MPI_COMM_WORLD, &status);
    CHECK(status.MPI_SOURCE == other && status.MPI_TAG == 1);
    sent(other, 4L * (3 + rank));
    MPI_Sendrecv_replace(in, 5, MPI_DOUBLE, other, 2, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sent(other, 40);
    MPI_Sendrecv(out, 7, MPI_CHAR, rank ? MPI_PROC_NULL : 1, 3, in, 7, MPI_CHAR,
                 rank ? 0 : MPI_PROC_NULL, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 0)
        sent(1, 7);
    MPI_Sendrecv(out, 9, MPI_CHAR, 0, 4, in, 9, MPI_CHAR, 0, 4, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    sent(rank, 9);
}

static void no_process(void)
{
    MPI_Request requests[3];
    MPI_Message message;
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Recv_init(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Start(&requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[2]);
    MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
}

static void matched_probes(void)
{
    MPI_Request requests[4];
    MPI_Message first, second;
    int found = 0;
    for (int i = 0; i < 3; i++)
        MPI_Isend(out, 20 + i, MPI_INT, other, 5, MPI_COMM_WORLD, &requests[i]);
    sent_many(other, 3, 4L * 63);
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &first, MPI_STATUS_IGNORE);
    while (!found)
        MPI_Improbe(other, 5, MPI_COMM_WORLD, &found, &second, MPI_STATUS_IGNORE);
    /* Received in the opposite order to that in which they were matched. */
    MPI_Probe(other, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in[2], ROOM, MPI_INT, other, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Imrecv(in[1], ROOM, MPI_INT, &second, &requests[3]);
    MPI_Mrecv(in[0], ROOM, MPI_INT, &first, MPI_STATUS_IGNORE);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static void cancel_and_free(void)
{
    MPI_Request request;
    MPI_Status status;
    int cancelled;
    MPI_Irecv(in, 1, MPI_INT, other, 98, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(cancelled);
    MPI_Irecv(in, 1, MPI_INT, other, 99, MPI_COMM_WORLD, &request);
    MPI_Cancel(&request);
    MPI_Request_free(&request);
    MPI_Isend(out, 50000, MPI_INT, other, 6, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
    sent(other, 200000);
    MPI_Recv(in, ROOM, MPI_INT, other, 6, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Each type is freed while its messages are under way, so the next one gets its handle. */
static void derived_types(void)
{
    for (int blocks = 2; blocks < 5; blocks++) {
        MPI_Datatype strided;
        MPI_Request requests[2];
        MPI_Type_vector(blocks, 3, 7, MPI_INT, &strided);
        MPI_Type_commit(&strided);
        MPI_Irecv(in, 10, strided, other, 7, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(out, 2, strided, other, 7, MPI_COMM_WORLD, &requests[1]);
        MPI_Type_free(&strided);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        sent(other, 2L * blocks * 3 * 4);
    }
}

int main(void)
{
    start();
    other = 1 - rank;
    send_modes();
    completion_forms(3, 0);
    completion_forms(3, 1);
    completion_forms(SEVERAL, 1);
    exchanges();
    no_process();
    matched_probes();
    cancel_and_free();
    derived_types();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
