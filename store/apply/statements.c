/* What becomes of views and SQL tables.
 *
 *   shape   a relation's kind, key and columns: all that a statement knows of it but its rows
 *
 * 1. A SQL table is stale from its first unsealed day if its statement may now mean something
 *    else: it has changed, or a view that it reads has, or the shape of something that it reads.
 * 2. A SQL table with no sealed day may take any new shape, and loses its rows until the next load.
 *    One with sealed days changes its columns as other tables do. */
#include "apply/plan.h"

#include "base/day.h"
#include "catalog/catalog.h"

static bool same_column(const struct column *old, const struct column *new)
{
    struct room rooms[2];
    return same_text(old->name, new->name) &&
           !new->was &&same_text(type_name(&old->type, &rooms[0]),
                                 type_name(&new->type, &rooms[1]));
}

static bool same_key(const struct relation *old, const struct relation *new)
{
    bool same = old->key_count == new->key_count;
    for (size_t i = 0; same && i < old->key_count; i++)
        same = same_text(old->key[i]->name, new->key[i]->name);
    return same;
}

/* Whether the text is anywhere in the table's statement, or in those of its views. */
static bool mentions(const struct relation *table, const char *text)
{
    bool found = strcasestr(table->sql, text);
    for (size_t i = 0; !found && i < table->read_count; i++)
        found = relation_is_view(table->reads[i]) && strcasestr(table->reads[i]->sql, text);
    return found;
}

/* A new column is NULL on every loaded day, so it is nothing to a `reader` that cannot name it. */
static bool same_shape(const struct relation *old, const struct relation *new,
                       const struct relation *reader)
{
    size_t kept = 0;
    for (size_t i = 0; i < new->column_count; i++) {
        const struct column *column = &new->columns[i];
        if (kept < old->column_count && same_column(&old->columns[kept], column))
            kept++;
        else if (!reader || new->sql || mentions(reader, column->name) ||
                 mentions(reader, "natural"))
            return false;
    }
    return kept == old->column_count && old->kind == new->kind &&same_key(old, new);
}

static bool reads_changed(const struct pair *pair)
{
    for (size_t i = 0; i < pair->new->read_count; i++) {
        const struct relation *new = pair->new->reads[i];
        const struct relation *old = schema_find(pair->plan->txn.schema, new->name);
        if (!old || !same_shape(old, new, pair->new) ||
            (relation_is_view(new) && !same_text(old->sql, new->sql)))
            return true;
    }
    return false;
}

static bool has_sealed_days(const struct state *state)
{
    return state->first_day && state->first_day <= state->sealed_through;
}

static void drop_rows(struct pair *pair)
{
    if (pair->plan->options.dry_run)
        return;
    kv_empty_family(pair->plan->txn.kv, pair->old->name);
    slots_remove(pair->plan->txn.kv, pair->old);
}

static void change_shape(struct pair *pair)
{
    bool keeps_key = same_key(pair->old, pair->new);
    const char *place = PLACE(pair->new, keeps_key ? "columns" : "key", NULL);
    if (!has_sealed_days(&pair->state))
        drop_rows(pair);
    else if (keeps_key)
        columns_compare(pair);
    else
        plan_refuse(pair->plan, place,
                    "the key cannot change: the rows of sealed days are filed by it; add a new "
                    "table instead");
    pair_restate(pair, place, "changed");
}

static void change_kind(struct pair *pair)
{
    const char *place = PLACE(pair->new, "kind", NULL);
    bool stored = relation_is_loaded(pair->old);
    if (stored && !pair->plan->options.drop)
        plan_refuse(pair->plan, place, worded("a view keeps no rows; allow drops to delete them"));
    plan_tell(pair->plan, place, "changed",
              stored ? "all of its rows are deleted" : "the next load builds it");
    drop_rows(pair);
    pair->state = (struct state){0};
}

void statements_compare(struct pair *pair)
{
    const struct relation *old = pair->old, *new = pair->new;
    if (old->kind != new->kind) {
        change_kind(pair);
        return;
    }
    if (!same_shape(old, new, NULL))
        change_shape(pair);
    if (old->first_day != new->first_day)
        pair_restate(pair, PLACE(new, "first_day", NULL), "changed");
    if (!same_text(old->sql, new->sql))
        pair_restate(pair, PLACE(new, "sql", NULL), "changed");
    else if (relation_is_daily(new) && reads_changed(pair))
        pair_restate(pair, PLACE(new, "sql", NULL), "affected");
}
