/* What becomes of a relation's columns: added, dropped, renamed, widened.
 *
 * 1. A column is the old one of its name, unless it or another column says otherwise with `was`.
 * 2. `was` may stay in the definition: once the column has its new name, it means nothing.
 * 3. Only a source's columns are renamed by the user. A table's follow those that they come from.
 */
#include "apply/plan.h"

#include "row/widen.h"

/* ---- Renames ---- */

static const char *old_name_of_declared(const struct pair *pair, const struct column *column)
{
    const struct column *same = relation_column(pair->old, column->name);
    const struct column *former = relation_column(pair->old, column->was);
    if (!same && former)
        return column->was;
    if (!same)
        err_set(pair->plan->txn.err, DW_USAGE, "definition: %s: %s has no column \"%s\" to rename",
                PLACE(pair->new, "columns", column), pair->old->name, column->was);
    else if (former && former != same && !same_text(same->was, column->was))
        plan_refuse(pair->plan, PLACE(pair->new, "columns", column),
                    "another column has this name already; rename or drop that one first");
    return NULL;
}

static const char *old_name_of_taken(const struct pair *pair, const struct column *column)
{
    const struct column *origin = column->origin;
    const struct column *former = origin->was ? relation_column(pair->old, origin->was) : NULL;
    bool follows = former && former->origin && same_text(former->origin->name, origin->was) &&
                   same_text(column->name, origin->name);
    return follows ? origin->was : NULL;
}

void columns_find_renames(struct pair *pair)
{
    for (size_t i = 0; i < pair->new->column_count; i++) {
        struct column *column = &pair->new->columns[i];
        if (!pair->old)
            column->was = NULL;
        else if (column->origin)
            column->was = old_name_of_taken(pair, column);
        else if (column->was)
            column->was = old_name_of_declared(pair, column);
    }
}

const struct column *column_successor(const struct pair *pair, const struct column *old)
{
    for (size_t i = 0; i < pair->new->column_count; i++) {
        if (same_text(pair->new->columns[i].was, old->name))
            return &pair->new->columns[i];
    }
    const struct column *same = relation_column(pair->new, old->name);
    return same && !same->was ? same : NULL;
}

static const struct column *predecessor(const struct pair *pair, const struct column *new)
{
    const struct column *old = relation_column(pair->old, new->was ? new->was : new->name);
    return old && column_successor(pair, old) == new ? old : NULL;
}

bool same_columns(const struct pair *pair, const struct column *const *old,
                  const struct column *const *new, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (column_successor(pair, old[i]) != new[i])
            return false;
    }
    return true;
}

static void rename_column(struct pair *pair, const struct column *old, const struct column *new)
{
    plan_tell(pair->plan, PLACE(pair->new, "columns", new), "renamed", "keeps the values of %s",
              old->name);
    /* With no `from` of its own, a column has its very name there. */
    if (new->from == new->name && !same_text(old->from, new->from) && !failed(pair->plan->txn.err))
        store_notice(pair->plan->txn.store,
                     "%s.%s is to be read from the upstream column \"%s\"; if that is still called "
                     "\"%s\", write \"from\": \"%s\"",
                     pair->new->name, new->name, new->name, old->from, old->from);
}

/* ---- Other changes ---- */

static void compare_type(struct pair *pair, const struct column *old, const struct column *new)
{
    const char *place = PLACE(pair->new, "columns", new);
    struct room rooms[2];
    const char *old_name = type_name(&old->type, &rooms[0]);
    const char *new_name = type_name(&new->type, &rooms[1]);
    if (old->type.mask != new->type.mask)
        plan_refuse(pair->plan, place,
                    "a mask cannot be added, changed or removed, because stored values would not "
                    "match new ones; drop the column, then add it again");
    else if (same_text(old_name, new_name))
        return;
    else if (!type_widens(&old->type, &new->type, false))
        err_set(
            pair->plan->txn.err, DW_USAGE,
            "definition: %s: %s cannot become %s; a type can only be widened: to a decimal that "
            "loses no digits before or after its point (an int has 19), a date to a timestamp, "
            "or to text",
            place, old_name, new_name);
    else if (!type_widens(&old->type, &new->type, new->in_key))
        err_set(pair->plan->txn.err, DW_USAGE,
                "definition: %s: the %s of a key column cannot change: rows are filed by it", place,
                type_converts(&old->type, &new->type) ? "type" : "scale");
    else if (type_converts(&old->type, &new->type))
        plan_tell(pair->plan, place, "widened", "stored values are converted to %s", new_name);
    else if (!new->origin)
        plan_tell(pair->plan, place, "widened", "%s " FROM_NOW_ON, new_name);
}

static bool same_input(const struct column *old, const struct column *new)
{
    bool same = old->older_from_count == new->older_from_count;
    for (size_t i = 0; same && i <= old->older_from_count; i++)
        same = same_text(column_spelling(old, i), column_spelling(new, i));
    return same && same_text(old->zone_name, new->zone_name) &&
           same_text(old->bootstrap_zone_name, new->bootstrap_zone_name) &&
           old->type.unit == new->type.unit;
}

static void add_column(struct pair *pair, struct column *column)
{
    const char *place = PLACE(pair->new, "columns", column);
    if (column->lookup) {
        pair_change_rule(pair, place, "added");
        return;
    }
    /* The source's loaded days have values for it, which a restatement must not bring in. */
    if (pair->old->source && pair->state.loaded_through != DW_DAY_NONE &&
        predecessor(
            &(struct pair){.old = pair->old->source, .new = (struct relation *)pair->new->source},
            column->origin))
        column->since = pair->state.loaded_through + 1;
    plan_tell(pair->plan, place, "added", "NULL in earlier rows");
}

static void drop_column(struct pair *pair, const struct column *column)
{
    const char *place = PLACE(pair->old, "columns", column);
    if (!plan_may_drop(pair->plan, place))
        return;
    /* Versions that differ in nothing else now are to become one. */
    if (column->tracked)
        pair_restate(pair, place, "dropped");
    else
        plan_tell(pair->plan, place, "dropped", "its values can no longer be read");
}

void columns_compare(struct pair *pair)
{
    const struct column *previous = NULL;
    bool reordered = false;
    for (size_t i = 0; i < pair->new->column_count; i++) {
        struct column *new = &pair->new->columns[i];
        const struct column *old = predecessor(pair, new);
        if (!old) {
            add_column(pair, new);
            continue;
        }
        if (new->was)
            rename_column(pair, old, new);
        compare_type(pair, old, new);
        if (pair->new->kind == KIND_SOURCE && !same_input(old, new))
            plan_tell(pair->plan, PLACE(pair->new, "columns", new), "changed", FROM_NOW_ON);
        reordered |= previous && old < previous;
        previous = old;
    }
    for (size_t i = 0; i < pair->old->column_count; i++) {
        if (!column_successor(pair, &pair->old->columns[i]))
            drop_column(pair, &pair->old->columns[i]);
    }
    if (reordered)
        plan_tell(pair->plan, PLACE(pair->new, "columns", NULL), "reordered",
                  "rows show the new order");
}
