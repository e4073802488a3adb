#include "row/widen.h"

enum { INT_DIGITS = 19 };

static int whole_digits(const struct type *type)
{
    return type->id == DW_INT ? INT_DIGITS : type->precision - type->scale;
}

bool type_widens(const struct type *old, const struct type *new, bool in_key)
{
    if (old->mask != new->mask)
        return false;
    /* Rows are filed by their keys, so the same input must go on giving the same key. */
    if (in_key && (old->id != new->id || old->scale != new->scale))
        return false;
    if (new->id == DW_DECIMAL)
        return (old->id == DW_INT || old->id == DW_DECIMAL) &&
               new->scale >= old->scale &&whole_digits(new) >= whole_digits(old);
    return new->id == old->id || new->id == DW_TEXT ||
           (old->id == DW_DATE && new->id == DW_TIMESTAMP);
}

bool cell_widen(const struct type *old, const struct type *new, struct cell *cell,
                struct room rooms[2])
{
    dw_value value;
    value_of_cell(old, cell, &value, &rooms[0]);
    if (value.type == DW_NULL)
        return false;
    struct json printed = {.text = value_text(&value, &rooms[0]), .span = 1, .type = JSON_STRING};
    /* A stored value is on the warehouse's clock, whatever zone the column's input is in. */
    struct type type = {.id = new->id, .precision = new->precision, .scale = new->scale};
    dw_error why;
    err_clear(&why);
    return value_parse(&type, &printed, &(struct value_rules){0}, cell, &rooms[1], &why);
}
