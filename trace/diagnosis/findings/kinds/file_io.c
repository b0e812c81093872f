/*
 * File I/O outside MPI. At stake is what file_losses.h has taken from the other losses. Converting
 * text in memory is in no call on a file, and is found in the samples.
 */
#include <fnmatch.h>
#include <string.h>

#include "trace/base/keyed_array.h"
#include "trace/diagnosis/file_remedies.h"
#include "trace/diagnosis/findings/diagnosis.h"

/* Of the ranks' time in I/O. */
static const double NEARLY_ALL = 0.9, WORTH_NAMING = 0.2;

/* On each rank. So few calls take long only if each is slow, and making fewer is no remedy. */
enum { FEW_CALLS = 5, FEW_TINY_CALLS = 100 };

enum { LONGEST_NAME = 80, FEWEST_SAMPLES = 10 };

static const char CONVERTERS[] =
    "@(?(_|__|__isoc??_)?(v)?(s|sn|as|f)@(printf|scanf)?(_chk|_internal)|?(_*)strto@(d|f|ld)?(_*)|"
    "std::@(to|from)_chars*|std::*num_@(put|get)*|fmt::*|_Py_dg_dtoa|"
    "_gfortran_transfer_@(real|integer|array)*)";

/* One cost at one line, over a finding's ranks. */
struct cost_place {
    uint32_t site;
    uint64_t ticks, calls;
    struct instance longest;
};

struct cost_sum {
    enum io_cost cost;
    uint64_t ticks, calls;
    struct cost_place main;
};

static int costliest_first(const void *left, const void *right)
{
    const struct cost_sum *a = left, *b = right;
    return a->ticks != b->ticks ? COMPARE(b->ticks, a->ticks) : COMPARE(a->cost, b->cost);
}

typedef KEYED_ARRAY(struct cost_place) cost_places;

static trace_status sum_costs(const struct diagnosis *diagnosis, const struct finding *finding,
                              cost_places *places, struct cost_sum sums[IO_COSTS])
{
    const struct file_io_results *found = &diagnosis->results->file_io;
    for (size_t i = 0; i < found->costs.count; i++) {
        const struct io_cost_row *row = &found->costs.items[i];
        struct cost_sum *sum = &sums[row->cost];
        struct cost_place *place;
        if (!finding_blames(finding, row->rank))
            continue;
        TRY_KEYED_ITEM(place, places, (uint64_t)row->site * IO_COSTS + row->cost,
                       (struct cost_place){.site = row->site});
        place->ticks += row->ticks;
        place->calls += row->calls;
        if (row->longest.end - row->longest.begin > place->longest.end - place->longest.begin)
            place->longest = row->longest;
        sum->cost = row->cost;
        sum->ticks += row->ticks;
        sum->calls += row->calls;
        sum->main = place->ticks > sum->main.ticks ? *place : sum->main;
    }
    qsort(sums, IO_COSTS, sizeof *sums, costliest_first);
    return TRACE_OK;
}

static const struct file_line_row *line_at(const struct diagnosis *diagnosis, uint32_t site)
{
    const struct file_io_results *found = &diagnosis->results->file_io;
    return bsearch(&site, found->lines.items, found->lines.count, sizeof *found->lines.items,
                   compare_indexes);
}

/* " in MPI_Allreduce at a.c:9", where the ranks' I/O causes the most waiting. */
static struct words waiting_words(const struct diagnosis *diagnosis, const struct finding *finding)
{
    const struct results *results = diagnosis->results;
    uint32_t site = NONE;
    double most = 0;
    for (size_t i = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        if (row->in_call || !finding_blames(finding, row->rank))
            continue;
        double cost = fmin(diagnosis_delay_cost(diagnosis, row),
                           (double)file_io_in_segment(results, row->rank, row->segment).ticks *
                               (diagnosis->recorded_ranks - 1));
        if (cost > most) {
            most = cost;
            site = row->wait_site;
        }
    }
    if (site == NONE || diagnosis_seconds(diagnosis, most) < WORTH_NAMING * finding->seconds)
        return (struct words){""};
    return words_format(" in %s", place_call_words(diagnosis->model, site).text);
}

static bool is_done_by_few(const struct diagnosis *diagnosis, const struct finding *finding)
{
    return 2 * finding->ranks.count <= diagnosis->recorded_ranks;
}

static trace_status say_who(const struct diagnosis *diagnosis, struct finding *finding,
                            const struct file_line_row *line)
{
    const struct io_sums *sums = &line->sums;
    struct words cost = diagnosis_cost(diagnosis, finding->seconds), who = finding_ranks(finding);
    bool one = finding->ranks.count == 1;
    bool reads =
        sums->read_bytes > sums->written_bytes && !file_line_reads_to_write(diagnosis->model, line);
    const char *verb = reads            ? (one ? "reads" : "read")
                       : io_bytes(sums) ? (one ? "writes" : "write")
                                        : (one ? "works on files" : "work on files");
    struct words where = waiting_words(diagnosis, finding);
    if (is_done_by_few(diagnosis, finding) && *where.text)
        return finding_say(finding, "File I/O costs %s. %s %s while the others wait%s.", cost.text,
                           words_capital(who).text, verb, where.text);
    if (diagnosis->files.in_turns > finding->seconds / 4)
        return finding_say(finding, "File I/O costs %s. %s %s in turns, and wait%s.", cost.text,
                           words_capital(who).text, verb, where.text);
    return finding_say(finding, "File I/O costs %s, on %s.", cost.text, who.text);
}

static bool are_few(const struct finding *finding, const struct cost_sum *sum)
{
    bool is_tiny = sum->cost == IO_TINY;
    /* Many quick calls elsewhere do not explain a line that has most of the time. */
    uint64_t calls = 2 * sum->main.ticks > sum->ticks ? sum->main.calls : sum->calls;
    return (is_tiny || sum->cost == IO_OPEN || sum->cost == IO_FLUSH) &&
           calls < (is_tiny ? FEW_TINY_CALLS : FEW_CALLS) * finding->ranks.count;
}

static const char *cost_words(const struct finding *finding, const struct cost_sum *sum,
                              const struct file_line_row *line)
{
    static const char *const names[IO_COSTS] = {[IO_SYNC] = "waiting for the storage to sync",
                                                [IO_OPEN] = "opening and closing",
                                                [IO_FORMAT] = "formatting numbers and text",
                                                [IO_TINY] = "many tiny operations",
                                                [IO_FLUSH] = "flushing",
                                                [IO_TRANSFER] = "moving the data"};
    if (sum->cost == IO_FORMAT && line->sums.reads > line->sums.writes)
        return "parsing numbers and text";
    return sum->cost == IO_TINY && are_few(finding, sum) ? "a few small operations"
                                                         : names[sum->cost];
}

/* "1,000 calls write 3.91 MiB to ckpt.0, 4.00 KiB each" */
static struct words work_words(const struct diagnosis *diagnosis, const struct file_line_row *line,
                               enum io_cost cost)
{
    const struct io_sums *sums = &line->sums;
    const char *name = file_short_name(&diagnosis->model->defs, line->main.file);
    size_t length = strnlen(name, LONGEST_NAME);
    while (length && (name[length] & 0xc0) == 0x80) /* within a character */
        length--;
    struct words calls = words_counted(sums->calls, "call"),
                 files = words_format("%s%.*s%s", line->main.among > 1 ? "files such as " : "",
                                      (int)length, name, name[length] ? "..." : "");
    double seconds = diagnosis_seconds(diagnosis, io_ticks(sums));
    if (!io_bytes(sums) || cost == IO_OPEN || !sums->calls)
        return words_format("%s on %s, of %s each", calls.text, files.text,
                            words_seconds(seconds / later(sums->calls, 1)).text);
    bool reads = sums->read_bytes > sums->written_bytes;
    double bytes = reads ? sums->read_bytes : sums->written_bytes;
    struct words detail =
        cost == IO_TRANSFER
            ? words_format(
                  ", at %s/s",
                  words_bytes(bytes / diagnosis_seconds(diagnosis, line->spread.most)).text)
            : words_format(", %s each", words_bytes(bytes / sums->calls).text);
    return words_format("%s %s%s %s %s %s%s", calls.text, reads ? "read" : "write",
                        sums->calls == 1 ? "s" : "", words_bytes(bytes).text, reads ? "from" : "to",
                        files.text, sums->calls > 1 || cost == IO_TRANSFER ? detail.text : "");
}

static trace_status say_cost(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct cost_sum *sum, double share, bool is_first)
{
    const struct model *model = diagnosis->model;
    const struct file_line_row *line = line_at(diagnosis, sum->main.site);
    struct words part = !is_first ? words_format("Another %s", words_percent(share).text)
                        : share >= NEARLY_ALL
                            ? words_format("That time")
                            : words_format("Of that time, %s", words_percent(share).text);
    TRACE_TRY(finding_say(
        finding, "%s goes into %s, %sin %s: %s.", part.text, cost_words(finding, sum, line),
        sum->main.ticks >= NEARLY_ALL * sum->ticks ? "" : "above all ",
        place_call_words(model, line->site).text, work_words(diagnosis, line, sum->cost).text));
    if (are_few(finding, sum))
        return finding_say(finding,
                           "Each is slow by itself: the file system is slow or busy, %sor "
                           "that is a pipe whose other end is late.",
                           sum->cost == IO_OPEN ? "a large file is replaced or written back, "
                                                : "");
    return finding_say(finding, "%s%s", file_remedy_for(model, line, sum->cost),
                       remedy_place_words(model, line->site).text);
}

static trace_status describe(const struct diagnosis *diagnosis, struct finding *finding,
                             const struct cost_sum sums[IO_COSTS])
{
    const struct file_line_row *line = line_at(diagnosis, sums[0].main.site);
    double all = 0;
    for (int i = 0; i < IO_COSTS; i++)
        all += sums[i].ticks;
    finding_locate(finding, diagnosis->model, line->site, sums[0].main.longest);
    TRACE_TRY(say_who(diagnosis, finding, line));
    TRACE_TRY(say_cost(diagnosis, finding, &sums[0], sums[0].ticks / all, true));
    if (sums[1].ticks >= WORTH_NAMING * all)
        TRACE_TRY(say_cost(diagnosis, finding, &sums[1], sums[1].ticks / all, false));
    const char *sharing = file_remedy_for_sharing(diagnosis->model, line);
    if (is_done_by_few(diagnosis, finding))
        return *sharing && io_bytes(&line->sums) && !are_few(finding, &sums[0])
                   ? finding_say(finding, "%s", sharing)
                   : TRACE_OK;
    return diagnosis->files.in_turns > finding->seconds / 4
               ? finding_say(finding, "Let the ranks do their I/O at the same time, each at its "
                                      "own offset or in its own file.")
               : TRACE_OK;
}

static trace_status find_recorded_io(struct diagnosis *diagnosis)
{
    const struct file_losses *losses = &diagnosis->files;
    if (!losses->taken || diagnosis->run < SHORTEST_RUN ||
        !diagnosis_weigh(diagnosis, "slow_io", losses->stake, words_format("slow file I/O")))
        return TRACE_OK;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        diagnosis->blame[rank] = diagnosis->results->file_io.ranks.items[rank].judged_ticks;
    struct finding *finding = diagnosis_add_finding(diagnosis, "slow_io", losses->stake.value);
    if (!finding)
        return TRACE_NO_MEMORY;
    struct cost_sum sums[IO_COSTS] = {0};
    cost_places places = {0};
    trace_status status = sum_costs(diagnosis, finding, &places, sums);
    keyed_free(&places);
    TRACE_TRY(status);
    if (sums[0].ticks)
        return describe(diagnosis, finding, sums);
    return finding_say(finding, "File I/O costs %s.",
                       diagnosis_cost(diagnosis, finding->seconds).text);
}

/* Converters call one another, so the one with the most samples stands for all. May be NULL. */
static const struct hotspot_row *main_converter(const struct diagnosis *diagnosis)
{
    const struct profile *profile = &diagnosis->results->profile;
    const struct hotspot_row *most = NULL;
    for (size_t i = 0; i < profile->hotspots.count; i++) {
        const struct hotspot_row *row = &profile->hotspots.items[i];
        const char *name = diagnosis->model->defs.regions.items[row->region].name;
        if (row->total >= FEWEST_SAMPLES && (!most || row->total > most->total) &&
            fnmatch(CONVERTERS, name, FNM_EXTMATCH) == 0)
            most = row;
    }
    return most;
}

static struct words caller_words(const struct diagnosis *diagnosis, uint32_t callee)
{
    const struct profile *profile = &diagnosis->results->profile;
    const struct arc_row *most = NULL;
    for (size_t i = 0; i < profile->arcs.count; i++) {
        const struct arc_row *arc = &profile->arcs.items[i];
        if (arc->callee == callee && arc->caller != callee && (!most || arc->total > most->total))
            most = arc;
    }
    return most ? words_format(", called above all from %s",
                               diagnosis->model->defs.regions.items[most->caller].name)
                : (struct words){""};
}

/* At stake is the mean rank's time in it, less the recorded I/O that it may be a part of. */
static trace_status find_sampled_conversion(struct diagnosis *diagnosis)
{
    const struct definitions *defs = &diagnosis->model->defs;
    const struct profile *profile = &diagnosis->results->profile;
    const struct hotspot_row *row = main_converter(diagnosis);
    if (!row || diagnosis->results->coverage.uneven)
        return TRACE_OK;
    double io = diagnosis->files.mean,
           compute = diagnosis->mean_compute + (diagnosis->files.taken ? io : 0);
    /* The first is too much for threads that run side by side, the second for a rank that sleeps.
     */
    double seconds = fdim(fmin(diagnosis_seconds(diagnosis, defs->sample_period) * row->total /
                                   diagnosis->recorded_ranks,
                               compute * row->total / profile->compute_samples),
                          io);
    if (!diagnosis_matters(diagnosis, seconds))
        return TRACE_OK;
    memset(diagnosis->blame, 0, diagnosis->ranks * sizeof *diagnosis->blame);
    for (size_t i = 0; i < profile->sample_shares.count; i++)
        if (profile->sample_shares.items[i].region == row->region)
            diagnosis->blame[profile->sample_shares.items[i].rank] =
                profile->sample_shares.items[i].total;
    struct finding *finding = diagnosis_add_finding(diagnosis, "slow_io", seconds);
    if (!finding)
        return TRACE_NO_MEMORY;
    finding->uncertain = 0; /* no two clocks are compared */
    return finding_say(finding,
                       "Converting between numbers and text costs %s, in %s%s. Use a binary "
                       "format, or write and read less often.",
                       diagnosis_cost(diagnosis, seconds).text,
                       defs->regions.items[row->region].name,
                       caller_words(diagnosis, row->region).text);
}

trace_status find_file_io(struct diagnosis *diagnosis)
{
    size_t before = diagnosis->findings->list.count;
    TRACE_TRY(find_recorded_io(diagnosis));
    if (diagnosis->findings->list.count == before)
        diagnosis->uncertain = 0;
    return find_sampled_conversion(diagnosis);
}
