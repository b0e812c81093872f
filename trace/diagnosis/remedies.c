#include "trace/diagnosis/remedies.h"

#include <fnmatch.h>
#include <string.h>

#include "trace/diagnosis/place.h"
#include "trace/read/libraries.h"

/* Patterns for context_library(). Bindings give the user MPI's own calls under other names. */
#define BINDINGS "@(mpi4py|boost)*"
#define COARRAYS "@(caf|*coarray)*"
#define PETSC "@(petsc|slepc)*"
#define ANY "*"

#define SLOW_FILE_SYSTEM                                                                           \
    "The slow calls are made only once each, so the file system is slow or busy: try another, "    \
    "or trace a longer case."

/* The bindings make these out of messages of their own. */
#define COLLECTIVE_METHODS "*@(reduce|scan|gather|scatter|bcast|broadcast|all?(_)to?(_)all)*"

/* Stands for mpi4py's reduce, allreduce, scan and exscan, whose names a trace does not have. */
#define OBJECT_REDUCTION "reduce"

/* The functions that a program calls once to start or to end a library. */
#define START_OR_END                                                                               \
    "@(@(Petsc|Slepc|HYPRE_)@(Init|Finalize)*|H5open|H5close|_gfortran_caf_@(init|finalize))"

/* Advice that is the same whoever chose the MPI call. */
#define NOISE_OF_THE_SYSTEM                                                                        \
    "If that code always has the same work, the system interrupts it: bind the ranks to cores, "   \
    "and leave one free on each node."
#define TURNS "Let the ranks do that work at the same time, or share each turn's work among all."
#define ONCE "That call is made once, so it matters only in a short run."
#define LESS_DATA "That call is made once: give it less data."
#define ALONE "Make that call less often, or leave it out where there is only one rank."
#define ELSEWHERE                                                                                  \
    "That call also waits for processes that it does not name in the trace: check that they "      \
    "reach theirs in time."
#define INSIDE_MPI                                                                                 \
    "Unless it has that much to do, the fault is in its arguments, in a function of yours that "   \
    "MPI calls back, or in MPI: check those, and try another MPI or another version."
#define INSIDE_IO                                                                                  \
    "Unless it has that much to move, the fault is in the file system or in MPI-IO: try a file "   \
    "on another file system, or another MPI."

/*
 * The first that fits is taken. Without a library it is for whoever chose the MPI call. `entry` is
 * a pattern for the library's function that the user called.
 */
static const struct remedy {
    enum problem problem;
    const char *library, *text, *entry;
} remedies[] = {
#define FOR(problem, library, ...)                                                                 \
    {                                                                                              \
        PROBLEM_##problem, library, .text = __VA_ARGS__                                            \
    }
    FOR(UNEVEN_WORK, PETSC,
        "That is the distribution of the data: give the ranks equal shares of the rows and their "
        "entries, through the local sizes or MatPartitioning."),
    FOR(UNEVEN_WORK, NULL, "Spread that work evenly."),
    FOR(UNEVEN_WORK, ANY,
        "That time is inside the library: even out the data that the ranks give it."),

    FOR(UNEVEN_WORK_PERHAPS, PETSC,
        "If it is the library's, even out the rows and their entries, through the local sizes or "
        "MatPartitioning."),
    FOR(UNEVEN_WORK_PERHAPS, ANY, "If it is the library's, even out the data that it is given."),

    FOR(UNEVEN_STEPS, NULL, "Balance each step by itself, or synchronise less often."),
    FOR(UNEVEN_STEPS, ANY, "Balance each step by itself, or make that call less often."),

    FOR(NOISE, NULL,
        "Synchronise less often, or through nonblocking calls, so that the delays average "
        "out. " NOISE_OF_THE_SYSTEM),
    FOR(NOISE, ANY,
        "Make that call less often, so that the delays average out. " NOISE_OF_THE_SYSTEM),

    FOR(ONE_AT_A_TIME, NULL, TURNS),
    FOR(ONE_AT_A_TIME, ANY, TURNS),

    FOR(LATE_MESSAGE, COARRAYS,
        "Do what does not need the other image first, or define its data sooner."),
    FOR(LATE_MESSAGE, NULL, "Do what does not need the message first, or send it sooner."),
    FOR(LATE_MESSAGE, ANY,
        "Let the ranks reach that call together, and give it equal shares of the data."),

    FOR(LATE_RECEIVER, "mpi4py*",
        "mpi4py posts it for a lower-case reduction: let the ranks reach that line together.",
        OBJECT_REDUCTION),
    FOR(LATE_RECEIVER, "mpi4py*",
        "Post it earlier with comm.Irecv, or send with comm.Isend and work meanwhile (irecv and "
        "isend for objects). If that line is a lower-case reduction, use the upper-case one on an "
        "array."),
    FOR(LATE_RECEIVER, "boost*",
        "Post it earlier with communicator::irecv, or send with isend and work meanwhile."),
    FOR(LATE_RECEIVER, NULL,
        "Post it earlier with MPI_Irecv, or send with MPI_Isend and work meanwhile."),
    FOR(LATE_RECEIVER, ANY,
        "The library posts it, so let the receivers reach their call of it sooner."),

    FOR(LATE_RECEIVER_OF_REQUEST, NULL,
        "The send is nonblocking already: post the receive earlier, or put more work before that "
        "wait."),

    FOR(POLLING, NULL, "Poll less often, or use a blocking call."),
    FOR(POLLING, ANY, "The library does the polling: make that call less often, or on less data."),

    FOR(POLLING_FOR_PARTNER, NULL,
        "That is mostly waiting for a late partner, and a blocking call would wait as long: do "
        "useful work between the polls, or let the partner come sooner."),
    FOR(POLLING_FOR_PARTNER, ANY,
        "That is how the library waits for a late partner: let the ranks reach that call "
        "together."),

    FOR(TINY_MESSAGES, "mpi4py*",
        "mpi4py sends them for a lower-case reduction: use the upper-case one, such as "
        "comm.Allreduce, on one array of several values.",
        OBJECT_REDUCTION),
    FOR(TINY_MESSAGES, "mpi4py*",
        "Pack those for the same rank into one NumPy array for comm.Send: lower-case methods such "
        "as send also pickle each object."),
    FOR(TINY_MESSAGES, PETSC,
        "Set all the values before you assemble, each on the rank that owns it.", "*Assembly*"),
    FOR(TINY_MESSAGES, PETSC,
        "Give each rank more unknowns by using fewer ranks, or partition for fewer neighbours."),
    FOR(TINY_MESSAGES, NULL, "Pack those for the same rank into one."),
    FOR(TINY_MESSAGES, ANY,
        "The library sends them: call it less often, with more data each time."),

    FOR(FREQUENT_CALL, NULL, "Make that call less often."),
    FOR(FREQUENT_CALL, ANY, "Make that call less often."),

    FOR(SINGLE_CALL, NULL, ONCE),
    FOR(SINGLE_CALL, ANY, ONCE),
    FOR(BYTES_ONCE, NULL, LESS_DATA),
    FOR(BYTES_ONCE, ANY, LESS_DATA),
    FOR(ON_ONE_RANK, NULL, ALONE),
    FOR(ON_ONE_RANK, ANY, ALONE),
    FOR(HIDDEN_PARTNER, NULL, ELSEWHERE),
    FOR(HIDDEN_PARTNER, ANY, ELSEWHERE),
    FOR(STUCK, NULL, INSIDE_MPI),
    FOR(STUCK, ANY, INSIDE_MPI),
    FOR(STUCK_IN_IO, NULL, INSIDE_IO),
    FOR(STUCK_IN_IO, ANY, INSIDE_IO),

    FOR(SMALL_COLLECTIVES, "mpi4py*",
        "mpi4py makes these calls for a lower-case reduction: reduce less often, and use the "
        "upper-case method, such as comm.Allreduce, on one array of several values.",
        OBJECT_REDUCTION),
    FOR(SMALL_COLLECTIVES, PETSC,
        "Combine reductions with VecMDot, or with VecDotBegin and VecNormBegin before their Ends.",
        "Vec@(Dot|Norm)?(_)"),
    FOR(SMALL_COLLECTIVES, PETSC,
        "Try a pipelined solver (-ksp_type pipecg or pgmres), a preconditioner that saves "
        "iterations, or fewer ranks.",
        "KSPSolve*"),
    FOR(SMALL_COLLECTIVES, COARRAYS,
        "Give co_sum and its relatives one array for several values, and use sync images where "
        "only neighbours must meet."),
    FOR(SMALL_COLLECTIVES, NULL,
        "Combine these calls or make fewer, or overlap them with computation."),
    FOR(SMALL_COLLECTIVES, ANY, "Make that call less often, with more data each time."),

    FOR(SMALL_MESSAGES, "mpi4py*",
        "The messages are small: send fewer and larger ones, as NumPy arrays through upper-case "
        "methods such as comm.Send."),
    FOR(SMALL_MESSAGES, NULL,
        "The messages are small, so their number counts and not their size: send fewer and larger "
        "ones."),

    FOR(WINDOW_SYNCHRONISATION, NULL,
        "That call completes the accesses to the window: make more of them between two such calls, "
        "or move less."),

    FOR(BYTES_OF_REQUEST, NULL,
        "The calls are nonblocking already: send less, or put more work before that wait. Many "
        "MPIs move data only inside their calls, so test the requests during that work."),

    FOR(BYTES, "mpi4py*",
        "mpi4py pickles and sends that for a lower-case reduction: use the upper-case one, such as "
        "comm.Allreduce, on an array.",
        OBJECT_REDUCTION),
    FOR(BYTES, "mpi4py*",
        "Send less, or overlap it with computation through methods such as Isend and Iallreduce. "
        "Give arrays to upper-case methods: the lower-case ones pickle a copy."),
    FOR(BYTES, "boost*",
        "Send less, or overlap it with computation through isend and irecv. Types without "
        "is_mpi_datatype are also serialized first."),
    FOR(BYTES, "adios*",
        "Write less, or raise the engine's NumAggregators so that fewer ranks pass their data on."),
    FOR(BYTES, COARRAYS, "Move less between images, and in contiguous sections, not by element."),
    FOR(BYTES, NULL, "Send less, or overlap it with computation through nonblocking calls."),
    FOR(BYTES, ANY,
        "Make that call less often, or distribute the data so that it has less to exchange."),

    FOR(BYTES_BETWEEN_NODES, NULL,
        "Most bytes cross between nodes: put partners on one node, send less, or overlap it with "
        "computation."),
    FOR(BYTES_BETWEEN_NODES, ANY,
        "Most bytes cross between nodes: put partners on one node, or distribute the data so that "
        "less is exchanged."),

    FOR(IO_OVERHEAD, "hdf5*",
        "Most of the time goes to opening, closing or syncing it: keep it open, and call H5Fflush "
        "less often.",
        "H5F*"),
    FOR(IO_OVERHEAD, NULL,
        "Most of the time goes to opening, closing or syncing it: do that less often."),
    FOR(IO_OVERHEAD, ANY,
        "Most of the time goes not to its data but to opening, closing, syncing or preparing it: "
        "make fewer, larger calls."),

    FOR(IO_SLOW_CALL, NULL, SLOW_FILE_SYSTEM),
    FOR(IO_SLOW_CALL, ANY, SLOW_FILE_SYSTEM),

    FOR(IO_SMALL_INDEPENDENT, "hdf5*",
        "Select more at a time, and make the transfer collective with H5Pset_dxpl_mpio and "
        "H5FD_MPIO_COLLECTIVE.",
        "H5D@(read|write)*"),
    FOR(IO_SMALL_INDEPENDENT, "hdf5*",
        "Use fewer objects, and make their metadata collective with H5Pset_coll_metadata_write "
        "and H5Pset_all_coll_metadata_ops.",
        "H5[AFGLO]*"),
    FOR(IO_SMALL_INDEPENDENT, "h5py*",
        "Move larger slices, on all ranks inside `with dataset.collective`."),
    FOR(IO_SMALL_INDEPENDENT, "netcdf*",
        "Move more at a time, and make the variable collective with nc_var_par_access and "
        "NC_COLLECTIVE."),
    FOR(IO_SMALL_INDEPENDENT, "pnetcdf*",
        "Use the calls that end in _all, or post many with ncmpi_iput_vara and complete them in "
        "one ncmpi_wait_all."),
    FOR(IO_SMALL_INDEPENDENT, "adios*",
        "Put more into each step, and set the engine's NumAggregators."),
    FOR(IO_SMALL_INDEPENDENT, "mpi4py*",
        "Move more at a time, in collective methods such as File.Write_at_all."),
    FOR(IO_SMALL_INDEPENDENT, NULL,
        "Move more at a time, in collective calls such as MPI_File_write_at_all."),
    FOR(IO_SMALL_INDEPENDENT, ANY,
        "Move more in each call, and turn on the library's collective I/O if it has that."),

    FOR(IO_SMALL_COLLECTIVE, "pnetcdf*",
        "Post many with ncmpi_iput_vara, and complete them in one ncmpi_wait_all."),
    FOR(IO_SMALL_COLLECTIVE, NULL, "The calls are collective already: move more in each."),
    FOR(IO_SMALL_COLLECTIVE, ANY, "The transfers are collective already: move more in each call."),

    FOR(IO_ON_ONE_RANK, "hdf5*",
        "One rank does it all: give each its part with H5Sselect_hyperslab, and make the transfer "
        "collective with H5Pset_dxpl_mpio."),
    FOR(IO_ON_ONE_RANK, NULL, "One rank does it all: share it out with collective calls."),
    FOR(IO_ON_ONE_RANK, ANY, "One rank does it all: let each give the library its own part."),

    FOR(IO_OUTSIDE_MPI, "adios*", "If that is ADIOS's doing, raise the engine's NumAggregators."),

    FOR(IO_ONE_AGGREGATOR, "hdf5*",
        "To use more, set cb_nodes in the MPI_Info that you give to H5Pset_fapl_mpio."),
    FOR(IO_ONE_AGGREGATOR, NULL,
        "To use more, set cb_nodes in the MPI_Info with which you open the file."),
    FOR(IO_ONE_AGGREGATOR, ANY,
        "To use more, set the hint cb_nodes, if the library takes an MPI_Info."),

    FOR(IO_BYTES, "hdf5*",
        "Move less, or stripe the file over more servers and align it to the stripes with "
        "H5Pset_alignment."),
    FOR(IO_BYTES, NULL,
        "Move less, overlap it with computation, or stripe the file over more servers."),
    FOR(IO_BYTES, ANY, "Move less, or stripe the file over more servers."),

    FOR(ALL_SEND, "mpi4py*",
        "A synchronous or large send returns only once it is received: use comm.Sendrecv or "
        "sendrecv, or post the receives first with Irecv."),
    FOR(ALL_SEND, "boost*",
        "A large send returns only once it is received: use communicator::sendrecv, or post the "
        "receives first with irecv."),
    FOR(ALL_SEND, NULL,
        "A synchronous or large send returns only once it is received: use MPI_Sendrecv, or post "
        "the receives first with MPI_Irecv."),
    FOR(ALL_SEND, ANY,
        "The library makes these sends: check that the ranks call it in the same order, with "
        "arguments that match."),

    FOR(ALL_RECEIVE, "mpi4py*",
        "Each waits for a message that the next has not sent: let one send first, or use "
        "comm.Sendrecv or sendrecv. A lower-case reduction waits so too, until all ranks call it."),
    FOR(ALL_RECEIVE, "boost*",
        "Each waits for a message that the next has not sent: let one send first, or use "
        "communicator::sendrecv."),
    FOR(ALL_RECEIVE, NULL,
        "Each waits for a message that the next has not sent: let one send first, or use "
        "MPI_Sendrecv."),
    FOR(ALL_RECEIVE, ANY,
        "Each waits for a message that the next has not sent: check that the ranks call the "
        "library in the same order, with arguments that match."),

    FOR(UNEVEN_THREADS, NULL,
        "Share that work evenly: for a loop whose iterations differ, try schedule(dynamic) or "
        "schedule(static, 1). If the iterations or sections are few, or one is far the longest, "
        "split them."),
    FOR(UNEVEN_BEFORE_BARRIER, NULL,
        "Share the work before that wait evenly, as with schedule(dynamic). If it is in a single "
        "or master block, share that out, or let the others go on with nowait."),
    FOR(ONE_THREAD_WORKS, NULL,
        "If that is a single or master block, share it out. If it is a loop, give it more "
        "iterations, as with collapse, or try schedule(dynamic)."),
    FOR(SMALL_TEAM, NULL,
        "Check its num_threads and if clauses, omp_set_num_threads and OMP_DYNAMIC, or run with "
        "fewer threads and more ranks."),
    FOR(FEW_TASKS, NULL,
        "Split the longest tasks, create tasks sooner, and loosen their dependences and "
        "taskwaits."),
    FOR(SERIAL_SECTION, NULL,
        "Move that work into a parallel region, or run with fewer threads and more ranks."),
    FOR(SERIAL_SECTION, ANY,
        "That is a library's code: link a threaded build of it, or run with fewer threads and more "
        "ranks."),
    FOR(CRITICAL, NULL,
        "Do the work outside it and only the update inside, or let each thread sum its own part, "
        "as reduction does."),
    FOR(LOCK, NULL,
        "Hold it more briefly, use a lock for each part of the data, or let each thread sum its "
        "own part, as reduction does."),
    FOR(ATOMIC, NULL,
        "The runtime takes a lock for an atomic of that type: let each thread sum its own part, as "
        "reduction does."),
    FOR(ORDERED, NULL,
        "Keep only what needs the order in that block, and use schedule(static, 1)."),
    FOR(TINY_REGIONS, NULL,
        "Put one region around the outer loop, or run small cases on one thread with an if clause. "
        "If waiting threads sleep, OMP_WAIT_POLICY=active helps."),
    FOR(FREQUENT_BARRIERS, NULL,
        "Join loops, or add nowait where the next does not need the results."),
    FOR(TINY_TASKS, NULL,
        "Make the tasks larger, with a cut-off through if or final, or grainsize."),
    FOR(FEWER_THREADS, NULL,
        "Give all ranks the same OMP_NUM_THREADS and as many cores, or divide the work by their "
        "threads."),
#undef FOR
};

static bool matches(const char *pattern, const char *name)
{
    return name && fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

struct library_call library_call_of_site(const struct model *model, uint32_t site)
{
    struct library_call call = {site == NONE ? NONE : model->sites.items[site].context, NULL, NULL};
    for (const char *library; (library = context_library(model, call.caller));
         call.caller = model->defs.contexts.items[call.caller].parent)
        if (!context_is_startup(model, call.caller) &&
            !model->defs.contexts.items[call.caller].is_glue && strcmp(library, "mpi") != 0) {
            call.function = model->defs.contexts.items[call.caller].is_nameless
                                ? NULL
                                : place_of_context(model, call.caller).caller;
            call.library = library;
        }
    return call;
}

static bool is_collective(const struct model *model, uint32_t site)
{
    enum mpi_group group = site_region(model, site)->group;
    return group == GROUP_COLLECTIVE || group == GROUP_NEIGHBOURHOOD;
}

/*
 * mpi4py's lower-case collectives ask whether theirs is an intercommunicator, which its sends and
 * receives never do. Of those collectives, only the reductions are made of messages.
 */
static bool is_object_reduction(const struct model *model, uint32_t site)
{
    struct library_call call = library_call_of_site(model, site);
    if (!matches("mpi4py", call.library) || call.caller == NONE ||
        !matches("MPI_@(Send|Recv|Sendrecv|Probe|Bcast|Comm_dup)?(_c)",
                 site_region(model, site)->name))
        return false;
    bool asks = false, sends = false;
    for (uint32_t other = 0; other < model->sites.count; other++) {
        const char *name = site_region(model, other)->name;
        bool is_question = strcmp(name, "MPI_Comm_test_inter") == 0;
        if ((is_question || strstr(name, "MPI_Send") || strstr(name, "MPI_Recv")) &&
            library_call_of_site(model, other).caller == call.caller)
            *(is_question ? &asks : &sends) = true;
    }
    return asks && sends;
}

bool site_serves_collective(const struct model *model, uint32_t site)
{
    struct library_call call = library_call_of_site(model, site);
    return matches(BINDINGS, call.library) && !is_collective(model, site) &&
           (matches(COLLECTIVE_METHODS, call.function) || is_object_reduction(model, site));
}

bool site_is_chosen_by_library(const struct model *model, uint32_t site)
{
    const char *library = library_call_of_site(model, site).library;
    if (!matches(BINDINGS, library))
        return library;
    return site_serves_collective(model, site) || is_object_reduction(model, site);
}

bool site_completes_requests(const struct model *model, uint32_t site)
{
    enum mpi_group group = site_region(model, site)->group;
    return (group == GROUP_WAIT || group == GROUP_TEST) && !site_is_chosen_by_library(model, site);
}

static bool fits(const struct remedy *remedy, const char *library, const char *entry, bool chosen)
{
    if (!remedy->library)
        return !chosen;
    if (chosen && matches(BINDINGS, library) && !remedy->entry)
        return strcmp(remedy->library, ANY) == 0;
    return matches(remedy->library, library) && (!remedy->entry || matches(remedy->entry, entry));
}

static bool asks_for_less(enum problem problem)
{
    return problem == PROBLEM_POLLING || problem == PROBLEM_TINY_MESSAGES ||
           problem == PROBLEM_FREQUENT_CALL || problem == PROBLEM_SMALL_COLLECTIVES ||
           problem == PROBLEM_BYTES || problem == PROBLEM_SINGLE_CALL ||
           problem == PROBLEM_BYTES_ONCE || problem == PROBLEM_ON_ONE_RANK;
}

const char *remedy_for(const struct model *model, uint32_t site, enum problem problem)
{
    struct library_call call = library_call_of_site(model, site);
    bool chosen = site_is_chosen_by_library(model, site);
    const char *entry = is_object_reduction(model, site) ? OBJECT_REDUCTION : call.function;
    if (chosen && asks_for_less(problem) && matches(START_OR_END, entry))
        return "The library does that once, as it starts or ends, so it matters only in a short "
               "run.";
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (remedies[i].problem == problem && fits(&remedies[i], call.library, entry, chosen))
            return remedies[i].text;
    return "";
}

const char *remedy_for_threads(const char *library, enum problem problem)
{
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (remedies[i].problem == problem && fits(&remedies[i], library, NULL, library))
            return remedies[i].text;
    return "The library divides that work: give it more in each call, or run with fewer threads "
           "and more ranks.";
}

struct words remedy_lines_words(const struct model *model, uint32_t site)
{
    struct place called =
        place_of_context(model, site == NONE ? NONE : model->sites.items[site].via);
    if (!called.library || !called.module || !matches("*.so*", called.module) ||
        !matches(NO_LINE_NO_DEBUG_INFORMATION, called.no_line) ||
        library_is_installed(called.module) || library_of_module(called.module).known)
        return (struct words){""};
    return words_format(
        " If %s is yours, build it with -g to see its lines, or give it to --keep to see "
        "its functions.",
        basename(called.module));
}

struct words remedy_place_words(const struct model *model, uint32_t site)
{
    struct library_call call = library_call_of_site(model, site);
    if (call.caller == NONE || call.caller == model->sites.items[site].own)
        return (struct words){""};
    struct place wrapper = place_of_context(model, call.caller);
    struct words called = place_name_words(call.function  ? call.function
                                           : call.library ? call.library
                                                          : site_region(model, site)->name);
    if (!wrapper.line && model->defs.contexts.items[call.caller].is_nameless)
        return (struct words){""};
    return wrapper.line
               ? words_format(" The call of %s is at %s, in %s.", called.text,
                              place_words(wrapper).text, wrapper.caller)
               : words_format(" The call of %s is in %s.", called.text, place_words(wrapper).text);
}
