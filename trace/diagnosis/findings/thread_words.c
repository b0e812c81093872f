#include "trace/diagnosis/findings/thread_words.h"

#include <math.h>
#include <string.h>

#include "trace/diagnosis/thread_places.h"

/* The forms that uneven work takes. Each has its own words and remedy. */
static enum problem uneven_problem(const struct thread_loss *loss)
{
    const double nearly_alone = 1.02, good_part = 0.2;
    const struct parallel_row *row = loss->region;
    if (row->task_ticks > good_part * row->time.useful)
        return PROBLEM_FEW_TASKS;
    if (row->time.useful < nearly_alone * row->most_useful)
        return PROBLEM_ONE_THREAD_WORKS;
    return loss->wait ? PROBLEM_UNEVEN_BEFORE_BARRIER : PROBLEM_UNEVEN_THREADS;
}

static enum problem lock_problem(const struct model *model, const struct thread_loss *loss)
{
    const char *name = model->defs.regions.items[loss->wait->region].name;
    return strstr(name, "omp ordered")    ? PROBLEM_ORDERED
           : strstr(name, "omp atomic")   ? PROBLEM_ATOMIC
           : strstr(name, "omp critical") ? PROBLEM_CRITICAL
                                          : PROBLEM_LOCK;
}

static enum problem problem_of(const struct model *model, const struct thread_loss *loss)
{
    if (!loss->region)
        return loss->cause == CAUSE_SERIAL ? PROBLEM_SERIAL_SECTION : PROBLEM_SMALL_TEAM;
    switch (loss->cause) {
    case CAUSE_LOCK:
        return lock_problem(model, loss);
    case CAUSE_TINY_REGIONS:
        return loss->region->tasks > loss->region->executions * loss->region->most_size
                   ? PROBLEM_TINY_TASKS
               : loss->wait ? PROBLEM_FREQUENT_BARRIERS
                            : PROBLEM_TINY_REGIONS;
    default:
        return uneven_problem(loss);
    }
}

static struct words region_words(const struct model *model, const struct thread_loss *loss)
{
    return loss->region
               ? place_construct_words(model, loss->region->region, loss->region->context)
               : place_construct_words(model, loss->serial->to.region, loss->serial->to.context);
}

static struct words wait_words(const struct model *model, const struct thread_loss *loss)
{
    /* Of a region that was only totalled, the trace does not say which lock it is. */
    if (loss->wait->region == loss->region->region)
        return words_format("a lock or critical section in %s", region_words(model, loss).text);
    return place_construct_words(model, loss->wait->region, loss->wait->context);
}

struct words thread_loss_where(const struct diagnosis *diagnosis, const struct thread_loss *loss)
{
    const struct model *model = diagnosis->model;
    if (loss->cause == CAUSE_SERIAL)
        return place_serial_words(model, loss->serial);
    if (loss->cause == CAUSE_LOCK)
        return words_format("for %s", wait_words(model, loss).text);
    return words_format("in %s", region_words(model, loss).text);
}

static struct words times_words(double ratio)
{
    return words_format("%.*fx", ratio < 9.95, ratio);
}

static double idle_ticks(const struct parallel_row *row)
{
    return fdim(row->time.imbalance + row->time.scheduling, row->time.lock_loss);
}

/* "thread 1 works 16x as long as the others" */
static struct words uneven_words(const struct diagnosis *diagnosis, const struct thread_loss *loss)
{
    const double noticeably = 1.15, hardly = 0.1;
    if (!loss->region) {
        uint32_t all = diagnosis->threads.ranks[loss->rank].threads;
        double working = round(serial_working_threads(diagnosis, loss->serial));
        return words_format("only %.0f of the %u threads take%s part", working, all,
                            working > 1 ? "" : "s");
    }
    const struct parallel_row *row = loss->region;
    struct words who = row->busiest_index == NONE ? words_format("one thread at a time")
                                                  : words_format("thread %u", row->busiest_index);
    struct words idle = words_percent(idle_ticks(row) / later(row->team_ticks, 1));
    if (uneven_problem(loss) == PROBLEM_FEW_TASKS)
        return words_format("the threads are without a task for %s of their time", idle.text);
    if (uneven_problem(loss) == PROBLEM_ONE_THREAD_WORKS)
        return words_format("%s does nearly all the work", who.text);
    double others = fdim(row->time.useful, row->most_useful) / (parallel_row_size(row) - 1);
    if (!(row->most_useful > noticeably * others))
        return words_format("the threads take turns to wait, for %s of their time", idle.text);
    bool differ = row->least_useful < hardly * others;
    return words_format("%s works %s as long as the other%s",
                        row->busiest_index == NONE ? "the busiest thread" : who.text,
                        times_words(row->most_useful / others).text,
                        row->most_size <= 2 ? ""
                        : differ            ? "s on average, and the idlest hardly at all,"
                                            : "s");
}

static trace_status say_uneven(const struct diagnosis *diagnosis, struct finding *finding,
                               const char *opening, const struct thread_loss *loss)
{
    struct words waiting = {""};
    if (loss->wait) {
        double part = loss->wait_ticks / fmax(idle_ticks(loss->region), 1);
        waiting = words_format(", and %s of the waiting is at ",
                               part > 0.5 ? "most" : words_percent(part).text);
    }
    return finding_say(finding, "%s %s %s%s%s.", opening, uneven_words(diagnosis, loss).text,
                       thread_loss_where(diagnosis, loss).text, waiting.text,
                       loss->wait ? wait_words(diagnosis->model, loss).text : "");
}

static trace_status say_serial(const struct diagnosis *diagnosis, struct finding *finding,
                               const char *opening, const struct thread_loss *loss)
{
    enum { FEWEST_SAMPLES = 5, GOOD_PART = 4 };
    const struct serial_row *row = loss->serial;
    TRACE_TRY(finding_say(finding, "%s one thread of %u works alone %s.", opening,
                          diagnosis->threads.ranks[loss->rank].threads,
                          thread_loss_where(diagnosis, loss).text));
    struct place sampled = place_of_context(diagnosis->model, row->sampled);
    if (!sampled.caller || row->samples_there < FEWEST_SAMPLES ||
        row->samples_there < row->samples / GOOD_PART)
        return TRACE_OK;
    return finding_say(finding, "%s of its samples there are in %s%s.",
                       words_percent((double)row->samples_there / row->samples).text,
                       place_name_words(sampled.caller).text,
                       sampled.file ? words_format(" (%s)", basename(sampled.file)).text : "");
}

static trace_status say_lock(const struct diagnosis *diagnosis, struct finding *finding,
                             const char *opening, const struct thread_loss *loss)
{
    double share = loss->wait_ticks / fmax(loss->region->team_ticks, loss->wait_ticks);
    bool is_named = loss->wait->region != loss->region->region;
    /* Its cost is more than that share, which needs saying. */
    const double much_more = 1.25;
    bool waits_again = loss->seconds * diagnosis->threads.ranks[loss->rank].threads >
                       much_more * diagnosis_seconds(diagnosis, loss->wait_ticks);
    return finding_say(
        finding, "%s the threads take turns: they wait %s, for %s of their time %s%s%s.", opening,
        thread_loss_where(diagnosis, loss).text, words_percent(share).text,
        is_named ? "in " : "there", is_named ? region_words(diagnosis->model, loss).text : "",
        waits_again ? ", and then at a barrier for the last in the queue" : "");
}

static trace_status say_tiny(const struct diagnosis *diagnosis, struct finding *finding,
                             const char *opening, const struct thread_loss *loss)
{
    const struct model *model = diagnosis->model;
    const struct parallel_row *row = loss->region;
    double work = diagnosis_seconds(diagnosis, row->time.useful);
    struct words region = region_words(model, loss);
    switch (problem_of(model, loss)) {
    case PROBLEM_TINY_TASKS:
        return finding_say(finding, "%s %s runs %s, with only %s of work for each.", opening,
                           region.text, words_counted(row->tasks, "task").text,
                           words_seconds(work / row->tasks).text);
    case PROBLEM_FREQUENT_BARRIERS:
        return finding_say(
            finding, "%s each thread of %s stops %s at %s%s, with only %s of work in between.",
            opening, region.text, words_counted(loss->barriers / row->most_size, "time").text,
            wait_words(model, loss).text, loss->barriers > loss->wait->count ? " and others" : "",
            words_seconds(work / loss->barriers).text);
    default:
        return finding_say(
            finding, "%s %s runs %s. It takes %s each time, of which a thread works for %s.",
            opening, region.text, words_counted(row->executions, "time").text,
            words_seconds(diagnosis_seconds(diagnosis, row->ticks) / row->executions).text,
            words_seconds(work / row->executions / parallel_row_size(row)).text);
    }
}

trace_status finding_say_thread_loss(const struct diagnosis *diagnosis, struct finding *finding,
                                     const char *opening, const struct thread_loss *loss)
{
    switch (loss->cause) {
    case CAUSE_UNEVEN:
        return say_uneven(diagnosis, finding, opening, loss);
    case CAUSE_SERIAL:
        return say_serial(diagnosis, finding, opening, loss);
    case CAUSE_LOCK:
        return say_lock(diagnosis, finding, opening, loss);
    case CAUSE_TINY_REGIONS:
        return say_tiny(diagnosis, finding, opening, loss);
    default: {
        const struct crowd *crowd = &diagnosis->placements[loss->rank].crowd;
        return finding_say(finding, "%s %u threads take turns on %s.", opening, crowd->threads,
                           words_counted(crowd->cpus, "CPU").text);
    }
    }
}

/* The library whose code would have to change, or NULL. */
static const char *library_of(const struct model *model, const struct thread_loss *loss)
{
    if (loss->cause == CAUSE_SERIAL && loss->serial->sampled != NONE)
        return context_library(model, loss->serial->sampled);
    if (loss->cause == CAUSE_SERIAL) {
        /* Without samples it is a library's only if one call of that holds both ends. */
        uint32_t from = loss->serial->from.context, to = loss->serial->to.context;
        return context_library(model, from) &&
                       construct_frame(model, from) == construct_frame(model, to)
                   ? context_library(model, to)
                   : NULL;
    }
    if (loss->serial)
        return context_library(model, loss->serial->to.context);
    return context_library(model,
                           loss->cause == CAUSE_LOCK ? loss->wait->context : loss->region->context);
}

trace_status finding_advise_threads(const struct diagnosis *diagnosis, struct finding *finding,
                                    const struct thread_loss *loss)
{
    const struct model *model = diagnosis->model;
    if (loss->cause == CAUSE_CROWDING)
        return finding_say(finding, "Give each thread a core of its own.");
    if (loss->cause == CAUSE_TINY_REGIONS && problem_of(model, loss) == PROBLEM_TINY_REGIONS &&
        loss->seconds > LONGEST_MEETING * loss->region->executions)
        TRACE_TRY(finding_say(finding, "Threads that have a core each fork and join far sooner, so "
                                       "check their binding first."));
    bool is_stalled = false;
    if (loss->cause == CAUSE_SERIAL)
        TRACE_TRY(finding_explain_stalled_section(diagnosis, finding, loss->serial, &is_stalled));
    if (is_stalled)
        return TRACE_OK;
    const char *library = library_of(model, loss), *more = "";
    if (loss->cause == CAUSE_SERIAL && !model->defs.sample_period &&
        definitions_property(&model->defs, NONE, PROPERTY_VERSION))
        more = " mpitrace --sample names the function.";
    /* A program without lines is likely to be somebody else's. */
    else if (!library && loss->region &&
             !place_of_construct(model, loss->region->region, loss->region->context).line)
        more = " Without changing the code, run with fewer threads and more ranks.";
    return finding_say(finding, "%s%s", remedy_for_threads(library, problem_of(model, loss)), more);
}

void finding_locate_thread_loss(struct finding *finding, const struct model *model,
                                const struct thread_loss *loss)
{
    if (loss->serial) {
        const struct serial_row *row = loss->serial;
        finding_locate(finding, model, NONE, row->longest);
        finding->place = place_of_serial_end(model, row->to.region != NONE ? row->to : row->from);
        return;
    }
    finding_locate(finding, model, NONE, loss->region->longest);
    finding->place = place_of_construct(model, loss->region->region, loss->region->context);
    if (loss->cause == CAUSE_LOCK) {
        finding_locate(finding, model, NONE, loss->wait->longest);
        finding->place = place_of_construct(model, loss->wait->region, loss->wait->context);
    }
}
