/*
 * Writes a big trace quickly, in the conventions of docs/otf2.md.
 *
 *     synthetic_trace FOLDER RANKS STEPS [halo|pingpong|alltoall [FROM TO]|hybrid THREADS]
 *
 * halo: each step, a rank computes, exchanges messages with its two neighbours in a ring, computes
 * again and joins an Allreduce: 22 events. Every fourth rank computes longer at first.
 * pingpong: each step, pairs of ranks send a message there and back: 6 events a rank.
 * alltoall: each step, a rank posts a receive from every other and a send to it, and waits for all:
 * 8 events for each. The message from rank FROM to TO is five times as large as the others.
 * hybrid: a fifth of each step is serial, three are a parallel region, and one is an Allreduce. The
 * first thread works throughout the region, and the others for half of it on average.
 * Times are a function of rank and step, so the ranks are written one by one in little memory.
 */
#include <otf2/otf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    INIT,
    FINALIZE,
    IRECV,
    ISEND,
    WAITALL,
    ALLREDUCE,
    SEND,
    RECV,
    MAIN,
    PARALLEL,
    BARRIER,
    REGIONS
};
enum { CHUNK = 256 * 1024, RANKS_PER_HOST = 32, SITE_ATTRIBUTE = 0, WORLD = 0 };
enum { START = 1000000, HALO_STEP = 100000, PINGPONG_STEP = 4000, HALO_BYTES = 8192 };

static const char *const region_names[REGIONS] = {"MPI_Init",
                                                  "MPI_Finalize",
                                                  "MPI_Irecv",
                                                  "MPI_Isend",
                                                  "MPI_Waitall",
                                                  "MPI_Allreduce",
                                                  "MPI_Send",
                                                  "MPI_Recv",
                                                  "main",
                                                  "!$omp parallel @solver.c:5",
                                                  "!$omp implicit barrier @solver.c:5"};

static uint32_t ranks, steps, threads = 1, heavy_from, heavy_to;
static OTF2_EvtWriter *events;
static OTF2_AttributeList *attributes;
static OTF2_GlobalDefWriter *definitions;

/* Each function has one site, numbered like its region. */
static void enter(uint64_t time, uint32_t region)
{
    OTF2_AttributeList_AddCallingContextRef(attributes, SITE_ATTRIBUTE, region);
    OTF2_EvtWriter_Enter(events, attributes, time, region);
}

static void leave(uint64_t time, uint32_t region)
{
    OTF2_EvtWriter_Leave(events, NULL, time, region);
}

static uint64_t noise(uint32_t rank, uint32_t step, uint32_t range)
{
    uint64_t mixed = ((uint64_t)rank << 32 | step) * 0x9e3779b97f4a7c15;
    return ((mixed ^ mixed >> 29) * 0xd6e8feb86659fd93 >> 32) % range;
}

static uint64_t halo_ready(uint32_t rank, uint32_t step)
{
    return START + (uint64_t)step * HALO_STEP + (rank % 4 ? 40000 : 70000) +
           noise(rank, step, 4000);
}

static void write_allreduce(uint64_t time, uint64_t done)
{
    enter(time, ALLREDUCE);
    OTF2_EvtWriter_MpiCollectiveBegin(events, NULL, time);
    OTF2_EvtWriter_MpiCollectiveEnd(events, NULL, done, OTF2_COLLECTIVE_OP_ALLREDUCE, WORLD,
                                    OTF2_COLLECTIVE_ROOT_NONE, 8 * ranks, 8 * ranks);
    leave(done, ALLREDUCE);
}

static void write_halo_step(uint32_t rank, uint32_t step)
{
    const uint32_t peers[2] = {(rank + ranks - 1) % ranks, (rank + 1) % ranks};
    uint64_t time = halo_ready(rank, step), request = 4 * (uint64_t)step, done = time;
    for (int side = 0; side < 2; side++, time += 200) {
        enter(time, IRECV);
        OTF2_EvtWriter_MpiIrecvRequest(events, NULL, time + 150, request + side);
        leave(time + 150, IRECV);
    }
    for (int side = 0; side < 2; side++, time += 200) {
        enter(time, ISEND);
        OTF2_EvtWriter_MpiIsend(events, NULL, time, peers[side], WORLD, side, HALO_BYTES,
                                request + 2 + side);
        leave(time + 150, ISEND);
        if (done < halo_ready(peers[side], step))
            done = halo_ready(peers[side], step);
    }
    enter(time, WAITALL);
    done += 3000;
    for (int side = 0; side < 2; side++) {
        OTF2_EvtWriter_MpiIrecv(events, NULL, done, peers[side], WORLD, 1 - side, HALO_BYTES,
                                request + side);
        OTF2_EvtWriter_MpiIsendComplete(events, NULL, done, request + 2 + side);
    }
    leave(done, WAITALL);
    write_allreduce(done + 18000 + noise(rank, ~step, 2000),
                    START + ((uint64_t)step + 1) * HALO_STEP);
}

/* The threads of rank r are the locations r, r + ranks, and so on. */
static void write_hybrid_step(uint32_t location, uint32_t step)
{
    uint64_t fork = START + (uint64_t)step * HALO_STEP + 20000, join = fork + 60000;
    bool forks = location < ranks;
    if (forks)
        OTF2_EvtWriter_ThreadFork(events, NULL, fork, OTF2_PARADIGM_OPENMP, threads);
    OTF2_EvtWriter_Enter(events, NULL, fork, PARALLEL);
    OTF2_EvtWriter_Enter(events, NULL, forks ? join : fork + 20000 + noise(location, step, 20000),
                         BARRIER);
    leave(join, BARRIER);
    leave(join, PARALLEL);
    if (forks) {
        OTF2_EvtWriter_ThreadJoin(events, NULL, join, OTF2_PARADIGM_OPENMP);
        write_allreduce(join, join + 20000);
    }
}

static void write_send(uint64_t time, uint32_t peer)
{
    enter(time, SEND);
    OTF2_EvtWriter_MpiSend(events, NULL, time, peer, WORLD, 0, 8);
    leave(time + 200, SEND);
}

static void write_receive(uint64_t time, uint64_t done, uint32_t peer)
{
    enter(time, RECV);
    OTF2_EvtWriter_MpiRecv(events, NULL, done, peer, WORLD, 0, 8);
    leave(done, RECV);
}

static void write_pingpong_step(uint32_t rank, uint32_t step)
{
    uint64_t time = START + (uint64_t)step * PINGPONG_STEP;
    if (rank % 2) {
        write_receive(time, time + 2000, rank - 1);
        write_send(time + 3000 + noise(rank, step, 400), rank - 1);
    } else if (rank + 1 < ranks) {
        uint64_t sent = time + 1000 + noise(rank, step, 400);
        write_send(sent, rank + 1);
        write_receive(sent + 300, time + PINGPONG_STEP, rank + 1);
    }
}

static uint64_t alltoall_step(void)
{
    return HALO_STEP + 400 * (uint64_t)ranks;
}

static uint64_t alltoall_bytes(uint32_t from, uint32_t to)
{
    return (from == heavy_from && to == heavy_to ? 5 : 1) * (uint64_t)HALO_BYTES;
}

static void write_alltoall_step(uint32_t rank, uint32_t step)
{
    uint64_t time = START + step * alltoall_step() + noise(rank, step, HALO_STEP / 2);
    for (uint32_t turn = 1; turn < ranks; turn++, time += 200) {
        enter(time, IRECV);
        OTF2_EvtWriter_MpiIrecvRequest(events, NULL, time + 150, turn);
        leave(time + 150, IRECV);
    }
    for (uint32_t turn = 1; turn < ranks; turn++, time += 200) {
        enter(time, ISEND);
        uint32_t to = (rank + turn) % ranks;
        OTF2_EvtWriter_MpiIsend(events, NULL, time, to, WORLD, 0, alltoall_bytes(rank, to),
                                ranks + turn);
        leave(time + 150, ISEND);
    }
    enter(time, WAITALL);
    time = START + (step + 1) * alltoall_step();
    for (uint32_t turn = 1; turn < ranks; turn++) {
        uint32_t from = (rank + ranks - turn) % ranks;
        OTF2_EvtWriter_MpiIrecv(events, NULL, time, from, WORLD, 0, alltoall_bytes(from, rank),
                                turn);
        OTF2_EvtWriter_MpiIsendComplete(events, NULL, time, ranks + turn);
    }
    leave(time, WAITALL);
}

static uint32_t define_text(const char *text)
{
    static uint32_t count;
    OTF2_GlobalDefWriter_WriteString(definitions, count, text);
    return count++;
}

static void define_code(void)
{
    uint32_t empty = define_text(""), file = define_text("solver.c");
    for (uint32_t region = 0; region <= MAIN; region++) {
        uint32_t name = define_text(region_names[region]);
        OTF2_GlobalDefWriter_WriteRegion(
            definitions, region, name, name, empty, OTF2_REGION_ROLE_FUNCTION,
            region == MAIN ? OTF2_PARADIGM_SAMPLING : OTF2_PARADIGM_MPI, 0, empty, 0, 0);
    }
    for (uint32_t region = PARALLEL; region < REGIONS && threads > 1; region++) {
        uint32_t name = define_text(region_names[region]);
        OTF2_GlobalDefWriter_WriteRegion(definitions, region, name, name, empty,
                                         region == PARALLEL ? OTF2_REGION_ROLE_PARALLEL
                                                            : OTF2_REGION_ROLE_IMPLICIT_BARRIER,
                                         OTF2_PARADIGM_OPENMP, 0, file, 5, 0);
    }
    for (uint32_t site = 0; site < MAIN; site++) {
        OTF2_GlobalDefWriter_WriteSourceCodeLocation(definitions, site, file, 10 * (site + 1));
        OTF2_GlobalDefWriter_WriteCallingContext(definitions, site, MAIN, site,
                                                 OTF2_UNDEFINED_CALLING_CONTEXT);
    }
    OTF2_GlobalDefWriter_WriteAttribute(definitions, SITE_ATTRIBUTE, define_text("mpitrace::site"),
                                        empty, OTF2_TYPE_CALLING_CONTEXT);
}

/* Takes the locations' event counts, and reuses the array for the members of the world. */
static void define_system(uint64_t *counts)
{
    uint32_t machine = define_text("machine"), node = define_text("node");
    uint32_t thread = define_text("main thread"), world = define_text("MPI_COMM_WORLD");
    OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions, 0, machine, machine,
                                             OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (uint32_t rank = 0; rank < ranks; rank++) {
        char name[32];
        uint32_t host = rank / RANKS_PER_HOST;
        snprintf(name, sizeof name, "node%u", host);
        if (rank % RANKS_PER_HOST == 0)
            OTF2_GlobalDefWriter_WriteSystemTreeNode(definitions, host + 1, define_text(name), node,
                                                     0);
        snprintf(name, sizeof name, "MPI Rank %u", rank);
        OTF2_GlobalDefWriter_WriteLocationGroup(definitions, rank, define_text(name),
                                                OTF2_LOCATION_GROUP_TYPE_PROCESS, host + 1,
                                                OTF2_UNDEFINED_LOCATION_GROUP);
        OTF2_GlobalDefWriter_WriteLocation(definitions, rank, thread, OTF2_LOCATION_TYPE_CPU_THREAD,
                                           counts[rank], rank);
        counts[rank] = rank;
    }
    for (uint32_t location = ranks; location < ranks * threads; location++)
        OTF2_GlobalDefWriter_WriteLocation(definitions, location, thread,
                                           OTF2_LOCATION_TYPE_CPU_THREAD, counts[location],
                                           location % ranks);
    OTF2_GlobalDefWriter_WriteGroup(definitions, 0, world, OTF2_GROUP_TYPE_COMM_LOCATIONS,
                                    OTF2_PARADIGM_MPI, 0, ranks, counts);
    OTF2_GlobalDefWriter_WriteGroup(definitions, 1, world, OTF2_GROUP_TYPE_COMM_GROUP,
                                    OTF2_PARADIGM_MPI, 0, ranks, counts);
    OTF2_GlobalDefWriter_WriteComm(definitions, WORLD, world, 1, OTF2_UNDEFINED_COMM, 0);
}

static OTF2_FlushType always_flush(void *data, OTF2_FileType type, OTF2_LocationRef location,
                                   void *writer, bool closing)
{
    (void)data, (void)type, (void)location, (void)writer, (void)closing;
    return OTF2_FLUSH;
}

static uint64_t write_location(OTF2_Archive *archive, uint32_t location,
                               void (*write_step)(uint32_t, uint32_t), uint64_t end)
{
    uint64_t count = 0;
    events = OTF2_Archive_GetEvtWriter(archive, location);
    if (location < ranks) {
        enter(0, INIT);
        leave(START, INIT);
    }
    for (uint32_t step = 0; step < steps; step++)
        write_step(location, step);
    if (location < ranks) {
        enter(end, FINALIZE);
        leave(end + START, FINALIZE);
    }
    OTF2_EvtWriter_GetNumberOfEvents(events, &count);
    OTF2_Archive_CloseEvtWriter(archive, events);
    OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, location));
    return count;
}

int main(int argc, char **argv)
{
    bool halo = argc == 4 || (argc == 5 && !strcmp(argv[4], "halo"));
    bool hybrid = argc == 6 && !strcmp(argv[4], "hybrid") && atoi(argv[5]) > 1;
    bool pingpong = argc == 5 && !strcmp(argv[4], "pingpong");
    bool alltoall = (argc == 5 || argc == 7) && !strcmp(argv[4], "alltoall");
    if (!(halo || hybrid || pingpong || alltoall) || atoi(argv[2]) < 1) {
        fputs("usage: synthetic_trace FOLDER RANKS STEPS "
              "[halo|pingpong|alltoall [FROM TO]|hybrid THREADS]\n",
              stderr);
        return 2;
    }
    ranks = atoi(argv[2]);
    steps = atoi(argv[3]);
    heavy_from = argc == 7 ? atoi(argv[5]) : 0;
    heavy_to = argc == 7 ? atoi(argv[6]) : 0;
    threads = hybrid ? atoi(argv[5]) : 1;
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = always_flush};
    uint64_t end = START + (uint64_t)steps * (pingpong   ? PINGPONG_STEP
                                              : alltoall ? alltoall_step()
                                                         : HALO_STEP);
    OTF2_Archive *archive = OTF2_Archive_Open(argv[1], "trace", OTF2_FILEMODE_WRITE, CHUNK,
                                              ranks > CHUNK / 10 ? 10 * (uint64_t)ranks : CHUNK,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (!archive || OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL) ||
        OTF2_Archive_SetSerialCollectiveCallbacks(archive))
        return 1;
    uint64_t *counts = calloc((size_t)ranks * threads, sizeof *counts);
    if (!counts)
        return 1;
    attributes = OTF2_AttributeList_New();
    OTF2_Archive_OpenEvtFiles(archive);
    OTF2_Archive_OpenDefFiles(archive);
    for (uint32_t location = 0; location < ranks * threads; location++)
        counts[location] = write_location(archive, location,
                                          halo       ? write_halo_step
                                          : hybrid   ? write_hybrid_step
                                          : alltoall ? write_alltoall_step
                                                     : write_pingpong_step,
                                          end);
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseEvtFiles(archive);
    definitions = OTF2_Archive_GetGlobalDefWriter(archive);
    OTF2_GlobalDefWriter_WriteClockProperties(definitions, 1000000000, 0, end + START,
                                              OTF2_UNDEFINED_TIMESTAMP);
    define_code();
    define_system(counts);
    free(counts);
    OTF2_AttributeList_Delete(attributes);
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
