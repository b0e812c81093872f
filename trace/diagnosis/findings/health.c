#include <string.h>

#include "trace/diagnosis/file_remedies.h"
#include "trace/diagnosis/findings/diagnosis.h"

/* Of the run. Losses that are each too small for a finding may together be worth mending. */
static const double MOST_LOST = 0.15, MOST_TRACING = 0.1;

enum { LOSSES = 8, LOSSES_NAMED = 3 };

struct loss {
    const char *name;
    double seconds;
};

static int largest_first(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds) : strcmp(a->name, b->name);
}

/* Each is a part of the mean rank's time, so they add up. Returns their sum. */
static double list_losses(const struct diagnosis *diagnosis, struct loss losses[LOSSES])
{
    double stalls = 0, threads = 0, sum = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        if (!rank_has_team(diagnosis->results, rank))
            stalls += stall_seconds(&diagnosis->stalls.ranks[rank]) / diagnosis->recorded_ranks;
    for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++)
        threads += diagnosis->threads.mean[cause];
    const struct loss all[LOSSES] = {{"load imbalance", diagnosis->imbalance.value},
                                     {"waiting in turns", diagnosis->serialization.value},
                                     {"transfer", diagnosis->transfer.value},
                                     {"communication", diagnosis->untold},
                                     {"lost CPU time", diagnosis->lost_cpu},
                                     {"file I/O", diagnosis->files.stake.value},
                                     {"sleep or I/O", stalls},
                                     {"idle threads", threads}};
    for (int i = 0; i < LOSSES; i++) {
        losses[i] = all[i];
        sum += all[i].seconds;
    }
    qsort(losses, LOSSES, sizeof *losses, largest_first);
    return sum;
}

struct words health_losses_words(const struct diagnosis *diagnosis)
{
    struct loss losses[LOSSES];
    struct words list = {""};
    int count = 0;
    list_losses(diagnosis, losses);
    while (count < LOSSES_NAMED && diagnosis_notices(diagnosis, losses[count].seconds))
        count++;
    for (int i = 0; i < count; i++)
        list = words_format("%s%s%s (%s)", list.text,
                            i == 0          ? ""
                            : i < count - 1 ? ", "
                                            : " and ",
                            losses[i].name, words_percent(losses[i].seconds / diagnosis->run).text);
    return count ? words_format(" The largest %s %s.", count > 1 ? "losses are" : "loss is",
                                list.text)
                 : list;
}

struct words health_tracer_words(const struct diagnosis *diagnosis)
{
    double share = diagnosis->results->quality.tracer_share;
    return share >= MOST_TRACING
               ? words_format("Tracing takes about %s of this run, so frequent calls cost less "
                              "without it.",
                              words_percent(share).text)
               : (struct words){""};
}

static struct words left_open_words(const struct model *model, const struct incomplete_row *rows,
                                    size_t count, const char *noun, const char *fate)
{
    const struct incomplete_row *most = rows;
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++) {
        all += rows[i].count;
        most = rows[i].count > most->count ? &rows[i] : most;
    }
    struct words where = {""};
    if (most->site != NONE)
        where = words_format(", %sfrom %.80s", count > 1 ? "above all " : "",
                             place_call_words(model, most->site).text);
    return words_format("%s %s never %s%s", words_counted(all, noun).text, all == 1 ? "is" : "are",
                        fate, where.text);
}

/* What the rest of the report holds against the run, or against its figures. */
static struct words objection_words(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    /* Lost records would also pass for a message or a request that is left open. */
    if (results->quality.casts_doubt)
        return words_format("the warnings on this trace put that in doubt");
    double unknown = diagnosis_seconds(diagnosis, results->calibration.unknown),
           larger = fmax(diagnosis->serialization.value, diagnosis->transfer.value);
    if (diagnosis_notices(diagnosis, unknown) &&
        diagnosis_matters(diagnosis, fmin(larger + unknown, diagnosis->communication.value)))
        return words_format("the events that were kept do not explain %s in MPI",
                            diagnosis_cost(diagnosis, unknown).text);
    if (results->never_received.count)
        return left_open_words(diagnosis->model, results->never_received.items,
                               results->never_received.count, "message", "received");
    if (results->never_completed.count)
        return left_open_words(diagnosis->model, results->never_completed.items,
                               results->never_completed.count, "request", "completed");
    if (results->quality.tracer_share >= MOST_TRACING)
        return words_format("tracing takes about %s of the run",
                            words_percent(results->quality.tracer_share).text);
    return (struct words){""};
}

/* Numbers are turned into text at some tens of megabytes a second. */
static const double LEAST_TEXT_BYTES = 1 << 20, TEXT_BYTES_A_SECOND = 40 << 20;

/* Of all ranks. */
static void count_bytes(const struct diagnosis *diagnosis, double *read, double *written)
{
    const struct file_io_results *found = &diagnosis->results->file_io;
    const struct off_cpu_results *off_cpu = &diagnosis->results->off_cpu;
    for (size_t i = 0; i < found->lines.count; i++) {
        const struct file_line_row *line = &found->lines.items[i];
        if (file_line_may_hide_text(diagnosis->model, line)) {
            *read += line->sums.read_bytes;
            *written += line->sums.written_bytes;
        }
    }
    for (size_t i = 0; i < off_cpu->ranks.count && !found->is_recorded; i++) {
        *read += off_cpu->ranks.items[i].judged.bytes_read;
        *written += off_cpu->ranks.items[i].judged.bytes_written;
    }
}

/*
 * Converting text in memory, as with sprintf, passes for computation, often in another segment than
 * the writing. Samples would give a finding. Without them, only the bytes hint at it. It
 * is worth a word if it could cost more than `least` seconds.
 */
static struct words hidden_text_words(const struct diagnosis *diagnosis, double least)
{
    if (diagnosis->results->profile.compute_samples || diagnosis->results->devices.ranks.count)
        return (struct words){""};
    double read = 0, written = 0;
    count_bytes(diagnosis, &read, &written);
    double seconds = (read + written) / TEXT_BYTES_A_SECOND / diagnosis->recorded_ranks;
    if (read + written < LEAST_TEXT_BYTES || seconds <= least ||
        !diagnosis_matters(diagnosis, seconds))
        return (struct words){""};
    return words_format("it %s %s. If that is text, much of the time may go into converting "
                        "numbers: mpitrace --sample tells",
                        read > written ? "reads" : "writes", words_bytes(fmax(read, written)).text);
}

struct words health_text_words(const struct diagnosis *diagnosis)
{
    double costliest = 0;
    for (size_t i = 0; i < diagnosis->findings->list.count; i++)
        costliest = fmax(costliest, diagnosis->findings->list.items[i].seconds);
    struct words text = hidden_text_words(diagnosis, costliest);
    return *text.text ? words_format("The %s may have a larger loss than these, since %s.",
                                     diagnosis_extent(diagnosis->model), text.text)
                      : text;
}

struct words health_verdict(const struct diagnosis *diagnosis, const char *who_works,
                            double efficiency)
{
    struct words objection = objection_words(diagnosis), share = words_percent(efficiency);
    if (*objection.text)
        return words_format("Nothing stands out in the %s, and %s for %s of their time, but %s.",
                            diagnosis_extent(diagnosis->model), who_works, share.text,
                            objection.text);
    struct loss losses[LOSSES];
    double lost = list_losses(diagnosis, losses);
    /* Where GPUs do the work, what the host loses need not hold them up. */
    if (!diagnosis->results->devices.ranks.count &&
        (lost >= MOST_LOST * diagnosis->run || diagnosis_matters(diagnosis, losses[0].seconds)))
        return words_format("No single cause stands out, but the losses add up to %s of the %s.%s",
                            words_percent(lost / diagnosis->run).text,
                            diagnosis_extent(diagnosis->model),
                            health_losses_words(diagnosis).text);
    struct words text = hidden_text_words(diagnosis, 0);
    if (*text.text)
        return words_format("Nothing stands out in MPI, and %s for %s of their time, but %s.",
                            who_works, share.text, text.text);
    return words_format(
        "The %s is healthy%s: %s for %s of their time, and no cause costs a tenth of it.",
        diagnosis_extent(diagnosis->model),
        diagnosis->model->unrecorded.count ? " where it was recorded" : "", who_works, share.text);
}
