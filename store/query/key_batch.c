/* The keys are probed in key order, so that the table is read forwards and a page is met once. Each
 * answer is put back in its line's place. */
#include "query/key_batch.h"

#include <inttypes.h>

#include "base/day.h"
#include "query/scan.h"

enum { BATCH_LINES = 500000 };

/* A line's key and its answer. There are millions, so it is smaller than a struct row_ref. */
struct line {
    const uint8_t *row;
    uint32_t row_size;
    uint32_t key_end; /* in `keys` */
    dw_day start, dt;
};

/* What the sorter has for a key. */
struct probe {
    uint32_t line;
    dw_day day;
};

static void prepare(struct txn *txn, void *context)
{
    struct key_batch *batch = context;
    const struct relation *relation = schema_require(txn->schema, batch->question->table, txn->err);
    if (relation && finder_open(&batch->finder, txn, relation))
        scan_check_as_of(txn, relation, batch->question->as_of);
}

bool key_batch_open(struct key_batch *batch, const struct key_batch *first, dw_store *store,
                    const struct key_batch_question *question)
{
    batch->question = question;
    batch->lines.err = batch->keys.err = &batch->err;
    batch->earliest_day = DW_DAY_OPEN + 1;
    if (batch == first ? !txn_read(&batch->txn, store, prepare, batch, &batch->err)
                       : !txn_read_same(&batch->txn, &first->txn, prepare, batch, &batch->err))
        return false;
    key_rules_init(&batch->rules, &batch->txn, batch->finder.relation);
    batch->rules.rules.date_order = question->reading.date_order;
    batch->rules.rules.decimal_comma = question->reading.decimal_comma;
    batch->reader = reader_new(&batch->err);
    batch->sorter = sorter_new(store->folder, &batch->err);
    return !failed(&batch->err);
}

void key_batch_close(struct key_batch *batch)
{
    for (size_t i = 0; i < BATCH_CHUNKS_MAX; i++)
        buf_free(&batch->chunks[i].text);
    if (batch->reader)
        reader_free(batch->reader);
    sorter_free(batch->sorter);
    arena_free(&batch->rules.arena);
    buf_free(&batch->lines);
    buf_free(&batch->keys);
    txn_abort(&batch->txn);
}

bool key_batch_fill(struct key_batch *batch, struct input *input, dw_error *err)
{
    size_t bytes = 0;
    for (batch->chunk_count = 0; batch->chunk_count < BATCH_CHUNKS_MAX;) {
        struct chunk *chunk = &batch->chunks[batch->chunk_count];
        chunk->text.err = err;
        if (failed(err) || !input_next(input, chunk, err))
            break;
        batch->chunk_count++;
        bytes += chunk->text.size;
        if (chunk->first_line - batch->chunks[0].first_line >= BATCH_LINES ||
            bytes >= DW_LINE_BYTES_MAX)
            break;
    }
    return batch->chunk_count > 0;
}

/* ---- Reading the lines ---- */

static dw_day parse_day(struct key_batch *batch, const struct json *field)
{
    static const struct type DATE = {.id = DW_DATE};
    dw_day day = day_of_text(field->text);
    if (day != DW_DAY_NONE)
        return day;
    struct cell cell;
    struct room cell_room, room;
    dw_value value;
    if (!value_parse(&DATE, field, &batch->rules.rules, &cell, &cell_room, &batch->problem)) {
        size_t size = DW_DAY_TEXT_BYTES - 1;
        if (field->text.size > size && day_of_text(bytes_of(field->text.data, size))) {
            err_clear(&batch->problem);
            err_set(
                &batch->problem, DW_DATA,
                worded(
                    "it takes no time of day: cut that off, or ask for one key at a time of day"));
        }
        err_wrap(&batch->problem, "the day");
        return DW_DAY_NONE;
    }
    value_of_cell(&DATE, &cell, &value, &room);
    return value.type == DW_DATE ? (dw_day)value.integer : batch->question->as_of;
}

/* Only the earliest day is checked: if the table can be read as of it, it can as of later ones. */
static bool check_day(struct key_batch *batch, dw_day day)
{
    if (day > batch->latest_day && day != DW_DAY_OPEN)
        batch->latest_day = day;
    if (day == DW_DAY_NONE || day >= batch->earliest_day)
        return true;
    batch->earliest_day = day;
    struct txn txn = batch->txn;
    txn.err = &batch->problem;
    return scan_check_as_of(&txn, batch->finder.relation, day);
}

static bool parse_key(struct key_batch *batch, const struct json *fields, size_t count,
                      struct key *key)
{
    const struct relation *relation = batch->finder.relation;
    struct bytes columns[DW_KEY_COLUMNS_MAX];
    if (count != relation->key_count && count != relation->key_count + 1)
        return err_set(&batch->problem, DW_DATA,
                       "a line of %zu fields, where the key of %s takes %zu and a day may follow",
                       count, relation->name, relation->key_count);
    for (size_t i = 0; i < relation->key_count; i++) {
        if (fields[i].type == JSON_NULL)
            return err_set(&batch->problem, DW_DATA, "the key column %s is empty",
                           relation->key[i]->name);
        columns[i] = fields[i].text;
    }
    if (relation_key_parse(relation, columns, relation->key_count, &batch->rules.rules, key,
                           &batch->problem))
        return true;
    if (batch->problem.code == DW_USAGE)
        batch->problem.code = DW_DATA;
    return false;
}

static bool add_line(struct key_batch *batch, const struct item *item)
{
    if (item->problem)
        return err_set(&batch->problem, DW_DATA, "%s", item->problem);
    const struct json *fields = item->event.data + 1;
    size_t count = item->event.data->span - 1;
    struct key key;
    key_clear(&key);
    if (!parse_key(batch, fields, count, &key))
        return false;
    struct probe probe = {(uint32_t)BUF_COUNT(&batch->lines, struct line), batch->question->as_of};
    if (count > batch->finder.relation->key_count)
        probe.day = parse_day(batch, &fields[count - 1]);
    if (failed(&batch->problem) || !check_day(batch, probe.day))
        return false;

    buf_bytes(&batch->keys, key_view(&key));
    buf_add(&batch->lines, &(struct line){.key_end = (uint32_t)batch->keys.size},
            sizeof(struct line));
    void *room = sorter_add(batch->sorter, key_view(&key), sizeof probe);
    if (room)
        memcpy(room, &probe, sizeof probe);
    return !failed(&batch->err);
}

static bool read_chunk(struct key_batch *batch, const struct chunk *chunk)
{
    struct item item = {0};
    reader_start(batch->reader, chunk);
    while (reader_next(batch->reader, &item, &batch->problem) && add_line(batch, &item))
        continue;
    arena_free(&batch->rules.arena);
    if (failed(&batch->problem)) {
        uint64_t line = chunk->first_line + item.line;
        bool header = line == 1 && batch->problem.code == DW_DATA;
        err_wrap(&batch->problem, "%s line %" PRIu64 "%s", batch->question->origin, line,
                 header ? " (a file of keys has no header)" : "");
    }
    return !failed(&batch->problem) && !failed(&batch->err);
}

/* ---- Looking them up ---- */

static void probe_all(struct key_batch *batch)
{
    struct line *lines = BUF_ITEMS(&batch->lines, struct line);
    for (struct bytes key, value; sorter_next(batch->sorter, &key, &value);) {
        struct probe probe;
        memcpy(&probe, value.data, sizeof probe);
        struct line *line = &lines[probe.line];
        __builtin_prefetch(line, 1);
        struct row_ref row;
        finder_find(&batch->finder, key, probe.day, &row);
        *line =
            (struct line){row.row.data, (uint32_t)row.row.size, line->key_end, row.start, row.dt};
    }
}

void key_batch_work(struct key_batch *batch)
{
    batch->lines.size = batch->keys.size = 0;
    for (size_t i = 0; i < batch->chunk_count && read_chunk(batch, &batch->chunks[i]); i++)
        continue;
    probe_all(batch);
}

size_t key_batch_count(const struct key_batch *batch)
{
    return failed(&batch->err) ? 0 : BUF_COUNT(&batch->lines, struct line);
}

struct row_ref key_batch_row(const struct key_batch *batch, size_t index)
{
    const struct line *line = BUF_ITEMS(&batch->lines, struct line) + index;
    size_t key_start = index ? line[-1].key_end : 0;
    return (struct row_ref){
        .key = bytes_of(batch->keys.data + key_start, line->key_end - key_start),
        .row = bytes_of(line->row, line->row_size),
        .start = line->start,
        .dt = line->dt,
    };
}
