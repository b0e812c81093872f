#include "pmpi/job/job.h"

#include <stdlib.h>

#include "pmpi/job/clock_sync.h"
#include "pmpi/job/ending.h"
#include "pmpi/job/output.h"
#include "pmpi/job/presence.h"
#include "pmpi/job/provenance.h"
#include "pmpi/job/session.h"
#include "pmpi/mpi/collective.h"
#include "pmpi/mpi/world_ranks.h"
#include "pmpi/record/recorder.h"
#include "pmpi/record/settings.h"
#include "pmpi/record/source.h"
#include "trace/team/team_mpi.h"

/* One process would take too long over more, while the job still holds its nodes. */
enum { MOST_RANKS_MERGED_ALONE = 64 };

static struct section_lock lock;
static enum { JOB_NOT_STARTED, JOB_TRACED, JOB_OVER } stage;
static struct team team;
static struct output output;
static struct mpi_call *finalising;

/* The world counts as open from MPI_Init to MPI_Finalize. */
static bool is_world_open, has_own_comm, has_world_group, is_exiting;
static int open_sessions;
static MPI_Comm own_comm;

/* A forked child that runs the program's exit handlers has no journal. */
static bool is_traced(void)
{
    return stage == JOB_TRACED && journal_is_open();
}

static void stop_recording(void)
{
    stage = JOB_OVER;
    recorder_finish();
}

static void adopt_world_group(MPI_Group world)
{
    world_ranks_start(world);
    has_world_group = true;
}

static void free_own_comm(void)
{
    /* After a failure it may hold unreceived messages, for which MPICH 5 would end the job here. */
    if (has_own_comm && !(team.failure && team.failure(&team)))
        PMPI_Comm_free(&own_comm);
    has_own_comm = false;
}

/* Before the MPI may shut down. */
static void free_own_objects(void)
{
    if (has_world_group)
        world_ranks_finish();
    has_world_group = false;
    free_own_comm();
}

/*
 * Closing a session is no collective, and the program may open another. So a job that does not end
 * in MPI_Finalize ends at exit, without communication, and its last rank merges.
 */
static void finish_alone(void *unused)
{
    (void)unused;
    stop_recording();
    output.merge_later |= team.size > MOST_RANKS_MERGED_ALONE;
    if (output.merge_later ? team.member == 0 : output_is_last_to_finish(&output, team.member))
        ending_write_and_print(&team_alone, &output);
}

/* While MPI is open, recording goes on: a later exit handler or a destructor may still close it. */
static void on_process_exit(int status, void *unused)
{
    (void)unused;
    section_abandon();
    is_exiting = true;
    if (is_traced() && !is_world_open && !open_sessions)
        section_run_large(finish_alone, NULL);
    else
        recorder_announce_end(JOURNAL_END_EXITED, status);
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

/* With `team` and the world's group in place. */
static void start(void)
{
    if (team.member == 0)
        settings_print_warnings();
    struct journal_header header = {.rank = team.member, .ranks = team.size};
    recorder_describe_host(&header);
    if (output_create(&team, &header, &output) != TRACE_OK) {
        if (team.member == 0)
            guest_print("running untraced: %s", trace_error());
        return;
    }
    stage = JOB_TRACED;
    comms_start(team.member, team.size);
    on_exit(on_process_exit, NULL);
    recorder_start();
    provenance_define(&team);
    start_sources();
    clock_sync(&team, header.clock_domain);
}

static void give_up_unless_started(void)
{
    if (stage != JOB_NOT_STARTED)
        return;
    free_own_objects();
    session_close();
    stop_recording();
}

static void put_world_and_self(struct mpi_call *call, enum journal_kind kind)
{
    for (uint32_t comm = COMM_NUMBER_WORLD;
         call->call.state == CALL_RECORDED && comm <= COMM_NUMBER_SELF; comm++)
        stream_put(call_stream(&call->call), kind, FIELDS(comm));
}

/* The world's error handler is the program's, and would end it. */
static void join_world(void)
{
    MPI_Errhandler programs;
    MPI_Group world;
    PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &programs);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (stage == JOB_TRACED || presence_check()) {
        has_own_comm = PMPI_Comm_dup(MPI_COMM_WORLD, &own_comm) == MPI_SUCCESS;
        if (has_own_comm)
            team = team_over_mpi(&own_comm);
        else if (stage == JOB_NOT_STARTED)
            guest_print("running untraced: MPI_Comm_dup failed");
    }
    if ((has_own_comm || stage == JOB_TRACED) &&
        PMPI_Comm_group(MPI_COMM_WORLD, &world) == MPI_SUCCESS)
        adopt_world_group(world);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, programs);
    PMPI_Errhandler_free(&programs);
}

/* Writes the call's end before the journal is closed. */
static void end_call(struct mpi_call *call)
{
    call->call.outcome = CALL_SUCCEEDED;
    call_end(&call->call);
    call->call.state = CALL_INNER;
}

/* Ends the call once every rank has arrived, so that the wait for the slowest is in the trace. */
static void finish_together(void)
{
    struct journal_header host = {0};
    recorder_describe_host(&host);
    uint64_t sessions_anywhere = open_sessions;
    team_reduce(&team, &sessions_anywhere, 1, TEAM_MAX);
    clock_sync(&team, host.clock_domain);
    if (finalising)
        put_world_and_self(finalising, JOURNAL_COMM_DESTROY);
    if (sessions_anywhere)
        return;
    if (finalising)
        end_call(finalising);
    stop_recording();
    ending_write_and_print(&team, &output);
}

static void leave_world(void *key)
{
    section_lock(&lock);
    is_world_open = false;
    presence_finish();
    if (is_traced() && has_own_comm)
        finish_together();
    free_own_objects();
    PMPI_Comm_free_keyval(key);
    section_unlock(&lock);
}

/*
 * MPI_Finalize deletes the attributes of MPI_COMM_SELF first, and the oldest last. So ours runs
 * after the program's own callbacks, while MPI still works.
 */
static int on_finalize(MPI_Comm self, int key, void *value, void *state)
{
    (void)self, (void)value, (void)state;
    section_abandon(); /* this may be a signal handler's call */
    section_run_large(leave_world, &key);
    return MPI_SUCCESS;
}

void job_initialise(struct mpi_call *call)
{
    collective_begin(call, OTF2_COLLECTIVE_OP_CREATE_HANDLE, COMM_NUMBER_WORLD,
                     OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

static void enter_world(void *call)
{
    int level, key;
    section_lock(&lock);
    PMPI_Query_thread(&level);
    handles_are_shared |= level == MPI_THREAD_MULTIPLE;
    is_world_open = true;
    /* While a session of ours is open, MPICH's MPI_Finalize would leave its work undone. */
    free_own_objects();
    session_close();
    if (stage != JOB_OVER)
        join_world();
    if (stage == JOB_NOT_STARTED && has_own_comm)
        start();
    give_up_unless_started();
    if (stage == JOB_TRACED)
        put_world_and_self(call, JOURNAL_COMM_CREATE);
    if (PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL) == MPI_SUCCESS)
        PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    section_unlock(&lock);
}

void job_initialised(struct mpi_call *call)
{
    section_run_large(enter_world, call);
}

void job_finalise(struct mpi_call *call)
{
    finalising = call;
    collective_begin(call, OTF2_COLLECTIVE_OP_DESTROY_HANDLE, COMM_NUMBER_WORLD,
                     OTF2_COLLECTIVE_ROOT_NONE, 0, 0);
}

/* After the call that closed the world or a session. */
static void go_on_or_close(struct mpi_call *call)
{
    MPI_Group world;
    if (is_world_open)
        return;
    if (open_sessions && is_traced()) {
        if (!has_world_group && session_open(&world))
            adopt_world_group(world);
        return;
    }
    free_own_objects();
    session_close();
    if (is_exiting && is_traced()) {
        end_call(call);
        finish_alone(NULL);
    }
}

static void after_finalize(void *unused)
{
    (void)unused;
    section_lock(&lock);
    go_on_or_close(finalising);
    finalising = NULL;
    section_unlock(&lock);
}

void job_finalised(void)
{
    section_run_large(after_finalize, NULL);
}

static void start_in_session(MPI_Group world)
{
    int size = 0;
    PMPI_Group_size(world, &size);
    /* A rank alone needs no communicator, and MPICH 4.0 crashes on making this one. */
    has_own_comm = size > 1 && session_create_comm(world, &own_comm);
    team = has_own_comm ? team_over_mpi(&own_comm) : team_alone;
    if (has_own_comm || size == 1)
        start();
    free_own_comm();
}

static void enter_session(void *unused)
{
    (void)unused;
    MPI_Group world;
    section_lock(&lock);
    handles_are_shared = true;
    open_sessions++;
    if (stage != JOB_OVER && !has_world_group) {
        if (session_open(&world))
            adopt_world_group(world);
        else if (stage == JOB_NOT_STARTED)
            guest_print("running untraced: this MPI's sessions cannot reach mpi://WORLD");
        if (stage == JOB_NOT_STARTED && has_world_group)
            start_in_session(world);
        give_up_unless_started();
    }
    section_unlock(&lock);
}

void job_session_opened(void)
{
    section_run_large(enter_session, NULL);
}

static void leave_session(void *call)
{
    section_lock(&lock);
    open_sessions--;
    go_on_or_close(call);
    section_unlock(&lock);
}

void job_session_closed(struct mpi_call *call)
{
    section_run_large(leave_session, call);
}
