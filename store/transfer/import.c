/* Import: takes over a table from Hive, with its history.
 *
 * 1. The files are read and sorted before the write lock is taken, so ingest goes on meanwhile.
 * 2. Each key's versions are written as the loads of their days would have written them, through
 *    table_write, so the side indexes are those of a table that was always here.
 * 3. It is one transaction, which any fault in the files aborts. */
#include "transfer/import.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/day.h"
#include "catalog/forgotten.h"
#include "event/partitions.h"
#include "row/rows.h"
#include "table/lookup_index.h"
#include "table/reads.h"

/* The row before this one, in the sorter's order. */
struct previous {
    struct key key;
    struct import_place place;
    dw_day start;
};

struct writer {
    struct import *import;
    struct table *table; /* NULL while rows are only checked */
    struct previous previous;
    struct cell *cells;
};

/* ---- Before ---- */

static void check_askers(const struct import *import, const struct txn *txn)
{
    SCHEMA_EACH (other, txn->schema) {
        if (relation_looks_up(other, import->table) &&
            state_get(txn, other).loaded_through > import->day)
            err_set(txn->err, DW_USAGE,
                    "%s looks up %s, and is loaded beyond %s: roll back to that day first",
                    other->name, import->table->name, DAY_TEXT(import->day));
    }
}

static bool check_table(const struct import *import, const struct txn *txn)
{
    const struct relation *table = import->table;
    dw_day today = day_of_wall(zone_wall(txn->schema->zone, store_now(txn->store)));
    if (!table->source)
        return err_set(txn->err, DW_USAGE, "%s is no zipper or snapshot table", table->name);
    if (import->day < DAY_FIRST)
        return err_set(txn->err, DW_USAGE, "import needs the last day that Hive loaded");
    if (import->day > today)
        return err_set(txn->err, DW_USAGE, "cannot import as of %s: today is %s",
                       DAY_TEXT(import->day), DAY_TEXT(today));
    if (kv_first_day(txn->kv, table->name, DAY_FIRST) != DW_DAY_NONE)
        return err_set(txn->err, DW_USAGE, "%s has rows: only an empty table takes an import",
                       table->name);
    dw_day sealed = state_get(txn, table->source).sealed_through;
    if (sealed > import->day)
        return err_set(txn->err, DW_USAGE, "%s is sealed through %s, so no load can follow %s",
                       table->source->name, DAY_TEXT(sealed), DAY_TEXT(import->day));
    check_askers(import, txn);
    return !failed(txn->err);
}

static bool find_table(struct import *import, const char *name)
{
    struct txn txn;
    if (failed(import->err) || !txn_read(&txn, import->store, NULL, NULL, import->err))
        return false;
    import->schema = schema_retain(txn.schema);
    import->table = schema_require(txn.schema, name, txn.err);
    bool fits = import->table && check_table(import, &txn);
    txn_abort(&txn);
    return fits;
}

/* ---- Rows ---- */

static void list_clash(struct writer *writer, const struct import_place *place, dw_day start)
{
    struct import *import = writer->import;
    const struct previous *previous = &writer->previous;
    const char *path = import_file(import, previous->place.file)->path;
    struct buf key = {.err = import->err};
    relation_key_text(import->table, key_view(&previous->key), &key);
    if (relation_is_versioned(import->table))
        import_fault(import, place,
                     "key %s: the version from %s to %s overlaps that from %s to %s in %s line "
                     "%" PRIu64,
                     buf_string(&key), DAY_TEXT(start), DAY_TEXT(place->dt),
                     DAY_TEXT(previous->start), DAY_TEXT(previous->place.dt), path,
                     previous->place.line);
    else
        import_fault(import, place, "key %s is doubled: it is also in %s line %" PRIu64,
                     buf_string(&key), path, previous->place.line);
    buf_free(&key);
}

/* Replaces the previous version on the day after its end; with nothing, if `next` is NULL. */
static void end_previous(struct writer *writer, const struct version *next)
{
    const struct previous *previous = &writer->previous;
    struct bytes key = key_view(&previous->key);
    struct version current;
    if (key.size && relation_is_versioned(writer->import->table) &&
        previous->place.dt != DW_DAY_OPEN && table_current(writer->table, key, &current))
        table_write(writer->table, key, previous->place.dt + 1, &current, next);
}

static void write_version(struct writer *writer, struct bytes key, bool same_key,
                          struct version *version)
{
    bool follows = same_key && version->start == writer->previous.place.dt + 1;
    version->dt = DW_DAY_OPEN;
    end_previous(writer, follows ? version : NULL);
    if (!follows)
        table_write(writer->table, key, version->start, NULL, version);
}

/* Hive keeps no record of a miss. A lookup that gave nothing but NULLs counts as one. */
static uint32_t missed_lookups(const struct relation *snapshot, const struct cell *cells)
{
    uint32_t missed = (uint32_t)((UINT64_C(1) << snapshot->lookup_count) - 1);
    for (size_t i = 0; i < snapshot->column_count; i++) {
        const struct column *column = &snapshot->columns[i];
        if (column->lookup && cells[column->slot].state == CELL_VALUE)
            missed &= ~(UINT32_C(1) << (column->lookup - snapshot->lookups));
    }
    return missed;
}

static void write_fact(struct writer *writer, struct bytes key, struct version *version)
{
    const struct relation *snapshot = writer->import->table;
    struct key_room room;
    if (!row_decode(&snapshot->layout, version->row, writer->cells) ||
        !relation_key_cells(snapshot, key, writer->cells, &room)) {
        err_damage(writer->import->err, "the import's temporary file is damaged");
        return;
    }
    version->missed = missed_lookups(snapshot, writer->cells);
    table_write(writer->table, key, version->start, NULL, version);
    lookup_index_note(writer->table, key, writer->cells, version->missed, DW_DAY_NONE);
}

static void take_row(struct writer *writer, struct bytes entry_key, struct bytes value)
{
    struct import *import = writer->import;
    struct previous *previous = &writer->previous;
    struct import_place place;
    memcpy(&place, value.data, sizeof place);
    struct bytes key = bytes_of(entry_key.data, entry_key.size - DAY_BYTES);
    struct version version = {.start = (dw_day)get_fixed(key.data + key.size, DAY_BYTES),
                              .dt = place.dt,
                              .row =
                                  bytes_of(value.data + sizeof place, value.size - sizeof place)};
    bool versioned = relation_is_versioned(import->table);
    bool same_key = bytes_equal(key, key_view(&previous->key));
    import->keys += !same_key;
    if (same_key && (!versioned || version.start <= previous->place.dt)) {
        list_clash(writer, &place, version.start);
        writer->table = NULL;
        if (place.dt <= previous->place.dt)
            return; /* the next may overlap the longer one too */
    }
    if (writer->table && versioned)
        write_version(writer, key, same_key, &version);
    else if (writer->table)
        write_fact(writer, key, &version);
    key_set(&previous->key, key);
    previous->place = place;
    previous->start = version.start;
}

/* Looks for clashes among the sorted rows, and writes them unless `table` is NULL. */
static bool take_rows(struct import *import, struct table *table)
{
    struct writer writer = {.import = import, .table = table};
    writer.cells = arena_alloc(&import->arena, import->table->layout.slots, sizeof *writer.cells);
    struct kv_part *forgotten = table ? forgotten_keys(table->txn, table->relation->source) : NULL;
    uint64_t left_out = 0;
    struct bytes key, value;
    for (uint64_t done = 0; !failed(import->err) && sorter_next(import->sorter, &key, &value);) {
        if (forgotten_has(forgotten, bytes_of(key.data, key.size - DAY_BYTES)))
            left_out++;
        else
            take_row(&writer, key, value);
        if (++done % 4096 == 0)
            store_progress(import->store, "import", "rows", done, import->rows);
    }
    if (writer.table)
        end_previous(&writer, NULL);
    if (left_out)
        store_notice(import->store, "rows of forgotten keys are left out: %" PRIu64, left_out);
    import->rows -= left_out;
    if (import->faults)
        err_set(import->err, DW_DATA, "nothing was imported: the files have %" PRIu64 " fault%s",
                import->faults, import->faults == 1 ? "" : "s");
    return !failed(import->err);
}

/* ---- After ---- */

/* A source is sealed no further than any of its tables: they need its events. */
static void seal_source(const struct import *import, const struct txn *txn)
{
    const struct relation *source = import->table->source;
    dw_day through = import->day;
    SCHEMA_EACH (other, import->schema) {
        dw_day sealed = other->source == source ? state_get(txn, other).sealed_through : through;
        if (sealed < through)
            through = sealed;
    }
    struct state state = state_get(txn, source);
    uint64_t dropped = 0;
    if (through > state.sealed_through) {
        dropped = source_prune(txn, source, through);
        state.sealed_through = through;
        state_put(txn, source, &state);
    }
    if (dropped)
        store_notice(txn->store,
                     "%s drops its events through %s (%" PRIu64 "): the import stands for them",
                     source->name, DAY_TEXT(through), dropped);
    if (through < import->day)
        store_notice(txn->store,
                     "%s feeds other tables, and still takes events through %s: they do not reach "
                     "%s",
                     source->name, DAY_TEXT(import->day), import->table->name);
}

static void put_states(const struct import *import, struct txn *txn)
{
    struct state state = {
        .first_day = import->day, .loaded_through = import->day, .sealed_through = import->day};
    state_put(txn, import->table, &state);
    seal_source(import, txn);
    readers_tell(txn, import->table, DAY_FIRST, DW_DAY_OPEN, DAY_FIRST);
    SCHEMA_EACH (other, import->schema) {
        if (relation_looks_up(other, import->table)) {
            state = state_get(txn, other);
            stale_all(&state, state.first_day);
            state_put(txn, other, &state);
        }
    }
    txn_schema_changed(txn);
}

static void write_table(struct import *import, struct run *run)
{
    struct txn txn;
    if (!txn_write(&txn, import->store, import->err))
        return;
    if (txn.schema->generation != import->schema->generation)
        err_set(txn.err, DW_USAGE, "the definition, a route or a seal has changed: import again");
    if (!failed(txn.err) && check_table(import, &txn)) {
        kv_empty_family(txn.kv, import->table->name);
        struct table table;
        table_open(&table, &txn, import->table);
        if (take_rows(import, &table))
            put_states(import, &txn);
        table_close(&table);

        struct run done = *run;
        done.outcome = RUN_DONE;
        done.tallies[TALLY_OPENED] = import->rows;
        done.tallies[TALLY_CLOSED] = table.tallies[TALLY_CLOSED];
        run_put(&txn, &done);
    }
    txn_commit(&txn);
}

static void import_folder(struct import *import, const char *folder, bool dry_run)
{
    struct run run = run_start(import->store, "import", import->day);
    snprintf(run.detail, sizeof run.detail, "%s", import->table->name);
    import_list(import, folder);
    if (failed(import->err))
        return;
    import->sorter = sorter_new(import->store->folder, import->err);
    import_read(import);
    /* A seal cannot be undone, so a wrong folder must not make one. */
    if (!import->rows && !import->faults)
        err_set(import->err, DW_DATA, "%s has no rows in folders such as dt=2020-06-14", folder);
    if (dry_run || import->faults)
        take_rows(import, NULL);
    else if (!failed(import->err))
        write_table(import, &run);
    if (failed(import->err) && !dry_run)
        run_failed(import->store, &run, import->err);
}

dw_status dw_import(dw_store *store, const char *table, const char *folder, dw_day day,
                    bool dry_run, dw_rows **report, dw_error *err)
{
    static const char *const names[] = {"table", "files", "rows", "keys", "loaded_through"};
    err_clear(err);
    struct import import = {
        .store = store, .err = err, .day = day, .arena.err = err, .files.err = err};
    struct list *list = list_new(names, COUNT_OF(names), err);
    if (find_table(&import, table))
        import_folder(&import, folder, dry_run);

    list_text(list, table);
    list_int(list, BUF_COUNT(&import.files, struct import_file));
    list_int(list, import.rows);
    list_int(list, import.keys);
    list_day(list, dry_run ? DW_DAY_NONE : day);
    sorter_free(import.sorter);
    buf_free(&import.files);
    arena_free(&import.arena);
    schema_release(import.schema);
    return list_deliver(list, report, err);
}
