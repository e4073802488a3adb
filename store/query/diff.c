#include "query/diff.h"

#include <stdlib.h>

static bool has_row(struct diff_side *side)
{
    if (side->state == SIDE_IS_TAKEN)
        side->state =
            side->next(side->context, &side->key, &side->row) ? SIDE_IS_WAITING : SIDE_IS_ENDED;
    return side->state == SIDE_IS_WAITING;
}

static struct bytes take_row(struct diff_side *side)
{
    side->state = SIDE_IS_TAKEN;
    return side->row;
}

bool diff_merge_next(struct diff_side *old, struct diff_side *new, struct diff_pair *pair)
{
    bool has_old = has_row(old), has_new = has_row(new);
    if (!has_old && !has_new)
        return false;
    int order = has_old && has_new ? bytes_compare(old->key, new->key) : has_new - has_old;
    *pair = (struct diff_pair){.key = order <= 0 ? old->key : new->key};
    if (order <= 0)
        pair->old = take_row(old);
    if (order >= 0)
        pair->new = take_row(new);
    return true;
}

bool diff_init(struct diff *self, const struct relation *relation, bool only_given, dw_error *err)
{
    *self = (struct diff){.relation = relation, .only_given = only_given, .err = err};
    self->old = alloc(err, 2 * relation->layout.slots, sizeof *self->old);
    self->new = self->old ? self->old + relation->layout.slots : NULL;
    return self->old != NULL;
}

void diff_free(struct diff *self)
{
    free(self->old);
}

/* Moves `column` on to the first one that differs. False if none is left. */
static bool find_difference(struct diff *self)
{
    for (; self->column < self->relation->column_count; self->column++) {
        const struct column *column = &self->relation->columns[self->column];
        const struct cell *new = &self->new[column->slot];
        bool compared = !column->in_key && !(self->only_given && new->state == CELL_ABSENT);
        if (compared && !cell_equal(&self->old[column->slot], new))
            return true;
    }
    return false;
}

static bool fail_damaged(const struct diff *self)
{
    return err_damage(self->err, "%s is damaged: a row does not fit its columns",
                      self->relation->name);
}

bool diff_compare(struct diff *self, const struct diff_pair *pair)
{
    const struct relation *relation = self->relation;
    self->change = NULL;
    self->column = 0;
    self->is_changed = pair->old.size && pair->new.size;
    if (bytes_equal(pair->old, pair->new))
        return false;
    if (self->is_changed) {
        if (!row_decode(&relation->layout, pair->old, self->old) ||
            !row_decode(&relation->layout, pair->new, self->new))
            return fail_damaged(self);
        if (!find_difference(self))
            return false;
    }
    struct unpack key = unpack_of(pair->key);
    self->key_room.used = 0;
    for (size_t k = 0; k < relation->key_count; k++) {
        const struct column *column = relation->key[k];
        if (!key_take(&key, &column->type, &self->new[column->slot], &self->key_room))
            return fail_damaged(self);
    }
    self->change = self->is_changed ? "changed" : pair->new.size ? "added" : "removed";
    return true;
}

static dw_value text_value(struct bytes text)
{
    return (dw_value){.type = DW_TEXT, .text = (const char *)text.data, .size = text.size};
}

static dw_value printed(const struct column *column, const struct cell *cells, struct room *room)
{
    dw_value value;
    value_of_cell(&column->type, &cells[column->slot], &value, room);
    return value.type == DW_NULL ? value : text_value(value_text(&value, room));
}

bool diff_next_row(struct diff *self, dw_value *values)
{
    const struct relation *relation = self->relation;
    if (!self->change)
        return false;
    struct room *room = self->rooms;
    for (size_t k = 0; k < relation->key_count; k++)
        value_of_cell(&relation->key[k]->type, &self->new[relation->key[k]->slot], values++,
                      room++);
    values[0] = text_value(bytes_text(self->change));
    values[1] = values[2] = values[3] = (dw_value){.type = DW_NULL};
    if (self->is_changed) {
        const struct column *column = &relation->columns[self->column++];
        values[1] = text_value(bytes_text(column->name));
        values[2] = printed(column, self->old, &room[0]);
        values[3] = printed(column, self->new, &room[1]);
    }
    if (!self->is_changed || !find_difference(self))
        self->change = NULL;
    return true;
}

static const char *const added_names[] = {"_change", "_column", "_old", "_new"};

size_t diff_width(const struct relation *relation)
{
    return relation->key_count + COUNT_OF(added_names);
}

const char *diff_name(const struct relation *relation, size_t column)
{
    return column < relation->key_count ? relation->key[column]->name
                                        : added_names[column - relation->key_count];
}

dw_column diff_column(const struct relation *relation, size_t column)
{
    if (column >= relation->key_count)
        return (dw_column){.type = DW_TEXT};
    const struct type *type = &relation->key[column]->type;
    return (dw_column){type->id, type->precision, type->scale};
}
