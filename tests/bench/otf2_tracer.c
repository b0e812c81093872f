/*
 * The alternative to the journal: a preloaded tracer that writes OTF2 in the process, with the
 * library's default buffers. It knows only MPI_Barrier on one rank, and gives it the events that
 * mpitrace does. It looks up no call site or communicator, so a real one would cost more.
 */
#include <mpi.h>
#include <otf2/otf2.h>

#include "bench.h"

static OTF2_Archive *archive;
static OTF2_EvtWriter *writer;
static OTF2_AttributeList *attributes;

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *caller, bool is_final)
{
    (void)context, (void)type, (void)location, (void)caller, (void)is_final;
    return OTF2_FLUSH;
}

int MPI_Init(int *argc, char ***argv)
{
    static const OTF2_FlushCallbacks flush = {.otf2_pre_flush = always_flush};
    archive = OTF2_Archive_Open("out", "trace", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_EVENTS_DEFAULT,
                                OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    writer = OTF2_Archive_GetEvtWriter(archive, 0);
    attributes = OTF2_AttributeList_New();
    return PMPI_Init(argc, argv);
}

int MPI_Barrier(MPI_Comm comm)
{
    uint64_t time = read_counter();
    OTF2_AttributeList_AddCallingContextRef(attributes, 0, 1);
    OTF2_EvtWriter_Enter(writer, attributes, time, 1);
    OTF2_EvtWriter_MpiCollectiveBegin(writer, NULL, time);
    int result = PMPI_Barrier(comm);
    time = read_counter();
    OTF2_EvtWriter_MpiCollectiveEnd(writer, NULL, time, OTF2_COLLECTIVE_OP_BARRIER, 0,
                                    OTF2_UNDEFINED_UINT32, 0, 0);
    OTF2_EvtWriter_Leave(writer, NULL, time, 1);
    return result;
}

int MPI_Finalize(void)
{
    OTF2_Archive_Close(archive);
    return PMPI_Finalize();
}
