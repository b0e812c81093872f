/*
 * Totals as literals. A row is its kind, the length of its key, the key, and the list of its
 * values. An address in a key is given by its distance from the one before it in that literal.
 */
#include "trace/journal/totals/literals.h"
#include "trace/journal/totals/table.h"

_Static_assert((TOTALS_MAX_KEYS + TOTALS_MAX_VALUES + 3) * VARINT_MAX_SIZE <= LITERAL_MOST_ITEM,
               "any row fits into a piece");

/* Zero, which is common, stays zero. The codes below the one that it would have move up by one. */
static uint64_t encode_address(uint64_t address, uint64_t *last)
{
    if (!address)
        return 0;
    uint64_t code = zigzag_encode(address - *last);
    code += code < zigzag_encode(-*last);
    *last = address;
    return code;
}

static uint64_t decode_address(uint64_t code, uint64_t *last)
{
    return code ? *last += zigzag_decode(code - (code <= zigzag_encode(-*last))) : 0;
}

/* A position is the word at which a row begins, or after those the index of a bin. */
static uint8_t *begin_literal(const struct literal_items *items, uint64_t position, uint8_t *at)
{
    const struct totals *totals = items->owner;
    if (position < totals->used)
        return literal_begin(at, JOURNAL_ROWS, (const uint64_t[]){totals->coarsened}, 1);
    const uint64_t fields[] = {totals->bins.shift, totals->bins.first + position - totals->used};
    return literal_begin(at, JOURNAL_BINS, fields, COUNT_OF(fields));
}

static uint8_t *put_item(const struct literal_items *items, uint64_t *position, bool is_first,
                         uint64_t *last_address, uint8_t *at)
{
    const struct totals *totals = items->owner;
    if (*position == totals->used && !is_first)
        return NULL;
    if (*position >= totals->used) {
        const struct totals_bin *bin = &totals->bins.items[(*position)++ - totals->used];
        return varint_put(varint_put(at, bin->mpi), bin->unrecorded);
    }
    const struct totals_row *row = table_row_at(totals, *position);
    *position += table_row_words(row->kind, row->keys);
    at = varint_put(varint_put(at, row->kind), row->keys);
    for (size_t i = 0; i < row->keys; i++)
        at = varint_put(at, totals_field_of(row->kind, i) == 'a'
                                ? encode_address(row->fields[i], last_address)
                                : row->fields[i]);
    return literal_put_list(at, totals_values(row), totals_shapes[row->kind].values);
}

static struct literal_items items_of(const struct totals *totals)
{
    return (struct literal_items){totals, totals->used + totals->bins.count, begin_literal,
                                  put_item};
}

size_t totals_encoded_size(const struct totals *totals)
{
    const struct literal_items items = items_of(totals);
    return literals_size(&items, 0);
}

size_t table_encoded_bins_size(const struct totals *totals)
{
    const struct literal_items items = items_of(totals);
    return literals_size(&items, totals->used);
}

size_t totals_encode(const struct totals *totals, uint64_t *progress, uint8_t *out, size_t size)
{
    const struct literal_items items = items_of(totals);
    return literals_encode(&items, progress, out, size);
}

/* A row of a kind that this version does not know is skipped. So it may have no 'a' in its key. */
static bool decode_row(const struct totals_reader *reader, struct span *data,
                       uint64_t *last_address)
{
    uint64_t kind, keys, key[TOTALS_MAX_KEYS], values[TOTALS_MAX_VALUES];
    if (!varint_read(data, &kind) || !varint_read(data, &keys) || keys > TOTALS_MAX_KEYS)
        return false;
    bool is_known = kind < TOTALS_KINDS;
    if (is_known && (totals_shapes[kind].keys ? keys != totals_shapes[kind].keys : keys < 2))
        return false;
    for (size_t i = 0; i < keys; i++) {
        if (!varint_read(data, &key[i]))
            return false;
        if (is_known && totals_field_of(kind, i) == 'a')
            key[i] = decode_address(key[i], last_address);
    }
    if (!literal_read_list(data, values, TOTALS_MAX_VALUES))
        return false;
    if (is_known)
        reader->row(reader->context, kind, key, keys, values);
    return true;
}

static bool decode_bins(const struct totals_reader *reader, uint64_t shift, uint64_t number,
                        struct span data)
{
    for (struct totals_bin bin; data.at < data.end; number++) {
        if (shift > 63 || number > UINT64_MAX >> shift || !varint_read(&data, &bin.mpi) ||
            !varint_read(&data, &bin.unrecorded))
            return false;
        if (reader->bin)
            reader->bin(reader->context, number << shift, shift, bin);
    }
    return true;
}

static bool decode_rows(struct totals_reader *reader, uint64_t coarsened, struct span data)
{
    reader->coarsened |= coarsened & ((1U << TOTALS_KINDS) - 1);
    for (uint64_t last_address = 0; data.at < data.end;)
        if (!decode_row(reader, &data, &last_address))
            return false;
    return true;
}

bool totals_read(struct totals_reader *reader, struct span literals)
{
    for (struct parsed_literal literal; literal_next(&literals, &literal);) {
        const uint64_t *fields = literal.fields;
        if ((literal.kind == JOURNAL_ROWS && !decode_rows(reader, fields[0], literal.data)) ||
            (literal.kind == JOURNAL_BINS &&
             !decode_bins(reader, fields[0], fields[1], literal.data)))
            return false;
    }
    return literals.at == literals.end;
}

static void add_row(void *totals, enum totals_kind kind, const uint64_t *key, size_t keys,
                    const uint64_t *values)
{
    totals_add_row(totals, kind, key, keys, values);
}

static void add_bin(void *totals, uint64_t time, unsigned shift, struct totals_bin bin)
{
    totals_add_bin(totals, time, shift, bin);
}

bool totals_decode(struct totals *totals, struct span literals)
{
    struct totals_reader reader = {totals, add_row, add_bin, 0};
    bool is_valid = totals_read(&reader, literals);
    totals->coarsened |= reader.coarsened;
    return is_valid;
}
