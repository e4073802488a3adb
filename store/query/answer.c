#include "query/answer.h"

#include <stdalign.h>
#include <stdlib.h>

static size_t aligned(size_t size)
{
    return (size + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
}

static dw_column answer_column(const dw_rows *rows, size_t place)
{
    const struct answer *answer = (const struct answer *)rows;
    return shown_column(answer->relation, answer->picked ? answer->picked[place] : place);
}

void *answer_new(const struct schema *schema, const struct relation *relation, size_t size,
                 dw_error *err)
{
    size_t width = shown_width(relation);
    size_t values_at = aligned(size);
    size_t names_at = values_at + width * sizeof(dw_value);
    size_t view_at = aligned(names_at + width * sizeof(char *));
    /* Not zeroed: clearing these kilobytes would be a measurable part of a lookup. */
    char *block = malloc(view_at + decoded_size(relation));
    if (!block) {
        err_memory(err);
        return NULL;
    }
    dw_value *values = (void *)(block + values_at);
    const char **names = (void *)(block + names_at);
    for (size_t i = 0; i < width; i++) {
        values[i] = (dw_value){.type = DW_NULL};
        names[i] = shown_name(relation, i);
    }
    struct answer *answer = (void *)block;
    answer->rows.width = width;
    answer->rows.names = names;
    answer->rows.values = values;
    answer->rows.column = answer_column;
    answer->rows.split = NULL;
    err_clear(&answer->rows.err);
    answer->schema = schema_retain(schema);
    answer->relation = relation;
    answer->picked = NULL;
    answer->decoded = block + view_at;
    return answer;
}

void answer_free(dw_rows *rows)
{
    schema_release(((struct answer *)rows)->schema);
    free(((struct answer *)rows)->picked);
    free(rows);
}

static bool find_column(const struct answer *answer, const char *name, size_t *column,
                        dw_error *err)
{
    const dw_rows *rows = &answer->rows;
    for (*column = 0; *column < rows->width; ++*column)
        if (strcmp(rows->names[*column], name) == 0)
            return true;
    const char *close = dw_suggest(name, rows->names, rows->width);
    return err_set(err, DW_USAGE, "%s has no column \"%.200s\"%s%s%s", answer->relation->name, name,
                   close ? "; did you mean \"" : "", close ? close : "", close ? "\"?" : "");
}

bool answer_pick(struct answer *answer, const char *const *names, size_t count, dw_error *err)
{
    size_t *picked = answer->picked = alloc(err, count, sizeof *picked);
    for (size_t i = 0; i < count && !failed(err) && find_column(answer, names[i], &picked[i], err);
         i++)
        for (size_t earlier = 0; earlier < i; earlier++)
            if (picked[earlier] == picked[i])
                err_set(err, DW_USAGE, "the column \"%s\" is asked for twice", names[i]);
    if (failed(err))
        return false;
    for (size_t i = 0; i < count; i++)
        ((const char **)answer->rows.names)[i] = shown_name(answer->relation, picked[i]);
    answer->rows.width = count;
    return true;
}

HOT_PATH bool answer_expand(const dw_rows *rows, const void *reference, dw_value *values,
                            void *scratch, dw_error *err)
{
    const struct answer *answer = (const struct answer *)rows;
    struct decoded *decoded = decoded_of(scratch, answer->schema, answer->relation, reference, err);
    if (!decoded)
        return false;
    if (!answer->picked)
        decoded_values(decoded, rows->width, values);
    for (size_t i = 0; answer->picked && i < rows->width; i++)
        decoded_value(decoded, answer->picked[i], &values[i]);
    return true;
}

bool answer_show(struct answer *answer, const struct row_ref *row)
{
    return answer_expand(&answer->rows, row, answer->rows.values, answer->decoded,
                         &answer->rows.err);
}
