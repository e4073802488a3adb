/* Rows held in memory, for reports. */
#include <stdlib.h>

#include "base/arena.h"
#include "row/rows.h"

struct list {
    dw_rows rows;
    struct buf values; /* dw_value, row after row */
    struct arena arena;
    size_t taken; /* values */
};

static bool list_next(dw_rows *rows)
{
    struct list *list = (struct list *)rows;
    if (rows->width == 0 || BUF_COUNT(&list->values, dw_value) - list->taken < rows->width)
        return false;
    memcpy(rows->values, BUF_ITEMS(&list->values, dw_value) + list->taken,
           rows->width * sizeof(dw_value));
    list->taken += rows->width;
    return true;
}

/* The one type that the column's values have, if they agree. */
static dw_column list_column(const dw_rows *rows, size_t column)
{
    const struct buf *values = &((const struct list *)rows)->values;
    dw_type common = DW_NULL;
    for (size_t i = column; i < BUF_COUNT(values, dw_value); i += rows->width) {
        dw_type type = BUF_ITEMS(values, dw_value)[i].type;
        if (type == DW_DECIMAL || (type && common && type != common))
            return (dw_column){0};
        common = type ? type : common;
    }
    return (dw_column){.type = common};
}

static void list_close(dw_rows *rows)
{
    struct list *list = (struct list *)rows;
    buf_free(&list->values);
    arena_free(&list->arena);
    free(list);
}

struct list *list_new(const char *const *names, size_t width, dw_error *err)
{
    struct list *list = alloc(err, 1, sizeof *list);
    if (!list)
        return NULL;
    list->values.err = list->arena.err = err;
    const char **copies = arena_alloc(&list->arena, width, sizeof *copies);
    for (size_t i = 0; copies && i < width; i++)
        copies[i] = arena_string(&list->arena, bytes_text(names[i]));
    list->rows.width = width;
    list->rows.names = copies;
    list->rows.values = arena_alloc(&list->arena, width, sizeof(dw_value));
    list->rows.next = list_next;
    list->rows.column = list_column;
    list->rows.close = list_close;
    return list;
}

void list_value(struct list *list, const dw_value *value)
{
    if (!list)
        return;
    dw_value copy = *value;
    if (copy.type == DW_TEXT || copy.type == DW_DECIMAL || copy.type == DW_JSON)
        copy.text = arena_string(&list->arena, bytes_of(value->text, value->size));
    buf_add(&list->values, &copy, sizeof copy);
}

void list_null(struct list *list)
{
    list_value(list, &(dw_value){.type = DW_NULL});
}

void list_int(struct list *list, uint64_t value)
{
    list_value(list, &(dw_value){.type = DW_INT, .integer = (int64_t)value});
}

void list_text(struct list *list, const char *text)
{
    if (text)
        list_bytes(list, bytes_text(text));
    else
        list_null(list);
}

void list_bytes(struct list *list, struct bytes text)
{
    list_value(list,
               &(dw_value){.type = DW_TEXT, .text = (const char *)text.data, .size = text.size});
}

void list_day(struct list *list, dw_day day)
{
    list_value(list, &(dw_value){.type = day == DW_DAY_NONE ? DW_NULL : DW_DATE, .integer = day});
}

void list_wall(struct list *list, int64_t wall)
{
    list_value(list, &(dw_value){.type = DW_TIMESTAMP, .integer = wall});
}

dw_status list_deliver(struct list *list, dw_rows **out, const dw_error *err)
{
    bool wanted = list && out && !failed(err);
    if (out)
        *out = wanted ? &list->rows : NULL;
    if (wanted)
        list->values.err = list->arena.err = &list->rows.err;
    else if (list)
        list_close(&list->rows);
    return err->code;
}
