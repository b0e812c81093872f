/* The sheets of a leaf. A stretch that crosses leaves is in each of them, whole. */
#include "viewer/view/mail.h"
#include "viewer/view/sheet.h"
#include "viewer/view/tiles.h"

#define STRETCH_FIELDS                                                                             \
    {"start", SHEET_64 + SHEET_DELTA}, {"length", SHEET_64},                                       \
    {                                                                                              \
        "what", SHEET_32                                                                           \
    }
#define STRETCH_VALUES(stretch) (stretch)->begin, (stretch)->end - (stretch)->begin, (stretch)->what

static struct sheet sheet_of(enum track track)
{
    const char *name = track_names[track];
    switch (track) {
    case TRACK_MPI:
        return SHEET(name, STRETCH_FIELDS, {"calls", SHEET_64}, {"wait", SHEET_64},
                     {"bytes", SHEET_64}, {"unfinished", SHEET_16}, {"comm", SHEET_32},
                     {"instance", SHEET_32}, {"root", SHEET_32});
    case TRACK_REGIONS:
        return SHEET(name, STRETCH_FIELDS, {"calls", SHEET_64}, {"before", SHEET_64},
                     {"whole", SHEET_64});
    case TRACK_SAMPLES:
        return SHEET(name, STRETCH_FIELDS, {"weight", SHEET_64});
    default:
        return SHEET(name, STRETCH_FIELDS);
    }
}

/* The communicator and the root are 1 more than their numbers, so that 0 can be none. */
static void put_call(const struct lanes *lanes, uint32_t lane, const struct stretch *call,
                     struct sheet *sheet)
{
    uint32_t number = lanes_rank(lanes, lane), comm = 0, root = 0;
    const struct rank *rank = model_rank(lanes->model, number);
    struct meeting_part meeting = lanes->mailboxes[number].meetings[call->source];
    if (meeting.instance) {
        const struct collective *collective = &rank->collectives.items[meeting.collective];
        comm = lanes->glossary.comms.number_of[collective->comm] + 1;
        if (collective_root(collective) != NONE)
            root = collective->root + 1;
    }
    sheet_row(sheet, STRETCH_VALUES(call), call->calls, call->wait, call->bytes,
              rank->calls.items[call->source].unfinished, comm, meeting.instance, root);
}

static void put_stretch(const struct lanes *lanes, uint32_t lane, enum track track,
                        const struct stretch *stretch, struct sheet *sheet)
{
    if (track == TRACK_MPI) {
        put_call(lanes, lane, stretch, sheet);
    } else if (track == TRACK_REGIONS) {
        const struct timeline *timeline = model_timeline(lanes->model, lanes->items[lane].location);
        const struct visit *visit = &timeline->visits.items[stretch->source];
        sheet_row(sheet, STRETCH_VALUES(stretch), stretch->calls,
                  stretch->begin - lanes_time(lanes, visit->enter), visit->leave - visit->enter);
    } else {
        sheet_row(sheet, STRETCH_VALUES(stretch), lanes->model->defs.sample_period);
    }
}

trace_status leaf_tracks(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    uint32_t first = lanes_first(lanes, tile->first_rank), end = lanes_first(lanes, tile->end_rank);
    for (enum track track = 0; track < TRACK_COUNT; track++) {
        struct sheet sheet = sheet_of(track);
        struct sheet offsets = SHEET(track_names[track], {"offset", SHEET_32 + SHEET_DELTA});
        sheet_row(&offsets, 0);
        for (uint32_t lane = first; lane < end; lane++) {
            struct index_range range = lanes_stretches(&lanes->items[lane], track, tile->span);
            for (size_t i = range.first; i < range.end; i++)
                put_stretch(lanes, lane, track, &lanes->items[lane].tracks[track].items[i], &sheet);
            sheet_row(&offsets, sheet.rows);
        }
        TRACE_TRY(sheet_close(&offsets, sheet_close(&sheet, TRACE_OK, out), out));
    }
    struct sheet lives = SHEET("lives", {"born", SHEET_64}, {"died", SHEET_64 + SHEET_DELTA});
    for (uint32_t lane = first; lane < end; lane++)
        sheet_row(&lives, lanes->items[lane].born, lanes->items[lane].died);
    return sheet_close(&lives, TRACE_OK, out);
}

static void put_letter(const struct letter *letter, bool own, struct sheet *sheet)
{
    sheet_row(sheet, letter->sent, letter->flight, letter->size, letter->wait, letter->from,
              letter->to, letter->comm, letter->tag, letter->sender, letter->receiver, own);
}

/* A message is its sender's leaf's own. The receiver's has a copy, to draw its arrow. */
trace_status leaf_messages(const struct lanes *lanes, const struct tile *tile, byte_array *out)
{
    struct sheet sheet =
        SHEET("messages", {"sent", SHEET_64 + SHEET_DELTA}, {"flight", SHEET_64},
              {"size", SHEET_64}, {"wait", SHEET_64}, {"from", SHEET_32 + SHEET_DELTA},
              {"to", SHEET_32 + SHEET_DELTA}, {"comm", SHEET_32}, {"tag", SHEET_32 + SHEET_DELTA},
              {"sender", SHEET_32}, {"receiver", SHEET_32}, {"own", SHEET_16});
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        const struct mailbox *box = &lanes->mailboxes[rank];
        struct index_range range = lanes_timed(&box->sent, tile->span);
        for (size_t i = range.first; i < range.end; i++)
            put_letter(&box->sent.items[i], true, &sheet);
        range = lanes_timed(&box->received, tile->span);
        for (size_t i = range.first; i < range.end; i++) {
            struct letter letter;
            if (!mail_letter(lanes, rank, box->received.items[i].end, &letter))
                continue;
            uint32_t sender = lanes_rank(lanes, letter.from);
            if (sender < tile->first_rank || sender >= tile->end_rank ||
                letter.sent < tile->span.from)
                put_letter(&letter, false, &sheet);
        }
    }
    return sheet_close(&sheet, TRACE_OK, out);
}
