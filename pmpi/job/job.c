#include "pmpi/job/job.h"

#include "pmpi/job/clock_sync.h"
#include "pmpi/job/output.h"
#include "pmpi/job/presence.h"
#include "pmpi/job/provenance.h"
#include "pmpi/job/summary.h"
#include "pmpi/mpi/collective.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/source.h"
#include "trace/team/team_mpi.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { JOB_NOT_STARTED, JOB_TRACED, JOB_OVER } stage;
static MPI_Comm own_comm;
static struct team team;
static struct output output;
static bool has_world;
static struct mpi_call *finalising;

static void stop_recording(void)
{
    stage = JOB_OVER;
    recorder_finish();
}

/* A warning that several ranks have is printed once, by the lowest of them. */
static void start_sources(void)
{
    const char *warnings[THREAD_MOST_SOURCES * SOURCE_MOST_WARNINGS] = {0};
    uint64_t lowest_ranks[COUNT_OF(warnings)];
    size_t count = 0;
    for (struct source *const *each = source_list; *each; each++, count += SOURCE_MOST_WARNINGS)
        if ((*each)->start)
            (*each)->start(team.member, &warnings[count]);
    for (size_t i = 0; i < count; i++)
        lowest_ranks[i] = warnings[i] ? team.member : team.size;
    team_reduce(&team, lowest_ranks, count, TEAM_MIN);
    for (size_t i = 0; i < count; i++) {
        if (lowest_ranks[i] == team.member && team.member == 0)
            guest_print("%s", warnings[i]);
        else if (lowest_ranks[i] == team.member)
            guest_print("on rank %u and perhaps others, %s", team.member, warnings[i]);
    }
}

/* `own_comm` holds the ranks of the world, and nothing else uses it. */
static void start(void)
{
    team = team_over_mpi(&own_comm);
    if (team.member == 0)
        settings_print_warnings();
    struct journal_header header = {.rank = team.member, .ranks = team.size};
    recorder_describe_host(&header);
    if (output_create(&team, &header, &output) != TRACE_OK) {
        if (team.member == 0)
            guest_print("running untraced: %s", trace_error());
        PMPI_Comm_free(&own_comm);
        stop_recording();
        return;
    }
    stage = JOB_TRACED;
    MPI_Group world;
    PMPI_Comm_group(own_comm, &world);
    groups_start(world);
    comms_start(team.member, team.size);
    recorder_start();
    provenance_define(&team);
    start_sources();
    clock_sync(&team, own_comm, header.clock_domain);
}

static void put_world_and_self(struct mpi_call *call, enum journal_kind kind)
{
    for (uint32_t comm = COMM_NUMBER_WORLD;
         call->call.state == CALL_RECORDED && comm <= COMM_NUMBER_SELF; comm++)
        stream_put(call_stream(&call->call), kind, FIELDS(comm));
}

/* Ends `call` once every rank has arrived, so that the wait for the slowest is in the trace. */
static void finish(struct mpi_call *call)
{
    struct journal_header host = {0};
    recorder_describe_host(&host);
    team_agree(&team, TRACE_OK);
    clock_sync(&team, own_comm, host.clock_domain);
    if (call) {
        if (has_world)
            put_world_and_self(call, JOURNAL_COMM_DESTROY);
        call->call.outcome = CALL_SUCCEEDED;
        call_end(&call->call);
        call->call.state = CALL_INNER;
    }
    stop_recording();
    summary_merge_and_print(&team, &output);
    groups_finish();
    PMPI_Comm_free(&own_comm);
}

#if MPI_VERSION >= 4 || defined(MPI_SESSION_NULL)
static MPI_Session own_session;
static bool has_own_session;
static int open_sessions;

static void close_own_session(void)
{
    if (has_own_session)
        PMPI_Session_finalize(&own_session);
    has_own_session = false;
}

static bool join_through_session(void)
{
    MPI_Group world;
    has_own_session =
        PMPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &own_session) == MPI_SUCCESS;
    if (!has_own_session ||
        PMPI_Group_from_session_pset(own_session, "mpi://WORLD", &world) != MPI_SUCCESS)
        return false;
    presence_start_timer();
    int error =
        PMPI_Comm_create_from_group(world, "mpitrace", MPI_INFO_NULL, MPI_ERRORS_RETURN, &own_comm);
    presence_stop_timer();
    PMPI_Group_free(&world);
    return error == MPI_SUCCESS;
}

void job_session_opened(void)
{
    KEEP_ERRNO;
    pthread_mutex_lock(&lock);
    handles_are_shared = true;
    open_sessions++;
    if (stage == JOB_NOT_STARTED) {
        if (join_through_session()) {
            start();
        } else {
            guest_print("running untraced: this MPI's sessions cannot reach mpi://WORLD");
            stop_recording();
        }
        if (stage == JOB_OVER)
            close_own_session();
    }
    pthread_mutex_unlock(&lock);
}

void job_session_closed(struct mpi_call *call)
{
    KEEP_ERRNO;
    pthread_mutex_lock(&lock);
    if (--open_sessions == 0 && stage == JOB_TRACED && !has_world) {
        finish(call);
        close_own_session();
    }
    pthread_mutex_unlock(&lock);
}
#else
static void close_own_session(void)
{
}
#endif

/*
 * MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the oldest last. So ours runs
 * after the program's own callbacks, while MPI still works.
 */
static int on_finalize(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)value, (void)state;
    KEEP_ERRNO;
    /* A forked child that runs the program's exit handlers has no journal. */
    if (stage == JOB_TRACED && journal_is_open())
        finish(finalising);
    PMPI_Comm_free_keyval(&key);
    return MPI_SUCCESS;
}

void job_initialise(struct mpi_call *call)
{
    collective_begin(call, OTF2_COLLECTIVE_OP_CREATE_HANDLE, COMM_NUMBER_WORLD,
                     OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

void job_initialised(struct mpi_call *call)
{
    KEEP_ERRNO;
    int level, key;
    pthread_mutex_lock(&lock);
    PMPI_Query_thread(&level);
    handles_are_shared |= level == MPI_THREAD_MULTIPLE;
    has_world = true;
    if (stage == JOB_NOT_STARTED) {
        if (presence_check() && PMPI_Comm_dup(MPI_COMM_WORLD, &own_comm) == MPI_SUCCESS)
            start();
        else
            stop_recording();
    }
    if (stage == JOB_TRACED) {
        put_world_and_self(call, JOURNAL_COMM_CREATE);
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    pthread_mutex_unlock(&lock);
}

void job_finalise(struct mpi_call *call)
{
    finalising = call;
    collective_begin(call, OTF2_COLLECTIVE_OP_DESTROY_HANDLE, COMM_NUMBER_WORLD,
                     OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

void job_finalised(void)
{
    finalising = NULL;
    close_own_session();
}
