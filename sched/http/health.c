/* How the daemon is doing: /healthz, /v1/daemon and /v1/inputs. Each joins what the store has
 * recorded with what only the monitor knows. */
#include "routes.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

struct disk disk_measure(const struct site *site)
{
    char path[PATH_MAX];
    struct stat file;
    struct statvfs system;
    struct disk disk = {-1, -1};
    snprintf(path, sizeof path, "%s/data.mdb", site->options->store);
    if (stat(path, &file) == 0)
        disk.store_bytes = (double)file.st_size;
    if (statvfs(site->options->store, &system) == 0)
        disk.free_bytes = (double)system.f_bavail * (double)system.f_frsize;
    return disk;
}

/* A store that cannot be checked is a trouble too, so this never fails. */
bool print_troubles(const struct site *site, FILE *out, dw_error *err)
{
    dw_rows *rows;
    uint64_t writes = monitor_writes(site->monitor);
    dw_status status = dw_check(site->store, 0, &rows, err);
    while (status == DW_OK && (status = dw_rows_next(rows, err)) == DW_OK) {
        const dw_value *trouble = dw_rows_value(rows, 0);
        fprintf(out, "%.*s\n", (int)trouble->size, trouble->text);
    }
    dw_rows_close(rows);
    if (status != DW_DONE)
        fprintf(out, "%s\n", err->message);
    monitor_print_unstored(site->monitor, writes, out);
    return true;
}

/* ---- /v1/daemon ---- */

/* The lines of /healthz. False without memory. */
static bool add_troubles(const struct site *site, cJSON *troubles)
{
    char *text = NULL;
    size_t size = 0;
    dw_error err;
    FILE *out = troubles ? open_memstream(&text, &size) : NULL;
    if (!out)
        return false;
    print_troubles(site, out, &err);
    bool ok = fclose(out) == 0;
    for (size_t at = 0, length; ok && at < size; at += length + 1) {
        length = strcspn(text + at, "\n");
        ok = cJSON_AddItemToArray(troubles, json_text(text + at, length));
    }
    free(text);
    return ok;
}

static bool add_bytes(cJSON *object, const char *name, double bytes)
{
    return cJSON_AddItemToObjectCS(object, name,
                                   bytes < 0 ? cJSON_CreateNull() : cJSON_CreateNumber(bytes));
}

struct answer answer_daemon(const struct site *site, struct request *request)
{
    dw_schedule schedule;
    if (dw_schedule_at(site->store, wall_clock(), &schedule, &request->err) != DW_OK)
        return answer_failure(&request->err);
    char today[DW_DAY_TEXT_BYTES];
    struct disk disk = disk_measure(site);
    bool load_failed = schedule.failures > 0 || monitor_load_failed(site->monitor);
    cJSON *object = cJSON_CreateObject();
    if (object && add_troubles(site, cJSON_AddArrayToObject(object, "troubles")) &&
        cJSON_AddStringToObject(object, "today", dw_day_format(schedule.today, today)) &&
        cJSON_AddBoolToObject(object, "load_failed", load_failed) &&
        add_bytes(object, "store_size_bytes", disk.store_bytes) &&
        add_bytes(object, "disk_free_bytes", disk.free_bytes) &&
        cJSON_AddBoolToObject(object, "sql", site->options->sql))
        return answer_json(object, &request->err);
    cJSON_Delete(object);
    fail_memory(&request->err);
    return answer_failure(&request->err);
}

/* ---- /v1/inputs ---- */

struct input_list {
    cJSON *array;
    bool ok; /* false once memory has run out */
};

/* Appends an input of which nothing is known but its name, and takes that over. */
static cJSON *add_input(struct input_list *list, cJSON *name)
{
    cJSON *input = cJSON_CreateObject();
    list->ok &= cJSON_AddItemToArray(list->array, input);
    if (!cJSON_AddItemToObjectCS(input, "input", name)) {
        cJSON_Delete(name);
        list->ok = false;
    }
    list->ok &= cJSON_AddNullToObject(input, "position") && cJSON_AddNullToObject(input, "trouble");
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        list->ok &= cJSON_AddNullToObject(input, GAUGES[gauge].name) != NULL;
    return input;
}

static cJSON *find_or_add_input(struct input_list *list, const char *text)
{
    cJSON *name = json_text(text, strlen(text));
    for (cJSON *input = list->array->child; input; input = input->next) {
        if (cJSON_Compare(cJSON_GetObjectItem(input, "input"), name, true)) {
            cJSON_Delete(name);
            return input;
        }
    }
    return add_input(list, name);
}

static void set_field(struct input_list *list, cJSON *input, const char *field, cJSON *value)
{
    list->ok = list->ok && cJSON_ReplaceItemInObject(input, field, value);
    if (!list->ok)
        cJSON_Delete(value);
}

static void add_stored(struct input_list *list, const dw_rows *rows)
{
    const dw_value *name = dw_rows_find(rows, "input");
    cJSON *input = add_input(list, json_text(name->text, name->size));
    for (const char *const *field = (const char *[]){"position", "trouble", NULL}; *field;
         field++) {
        const dw_value *value = dw_rows_find(rows, *field);
        if (value->type == DW_TEXT)
            set_field(list, input, *field, json_text(value->text, value->size));
    }
}

static void add_monitored(void *context, const struct input_state *state)
{
    struct input_list *list = context;
    cJSON *input = find_or_add_input(list, state->name);
    if (state->trouble[0])
        set_field(list, input, "trouble", json_text(state->trouble, strlen(state->trouble)));
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if (state->has_gauge[gauge])
            set_field(list, input, GAUGES[gauge].name,
                      cJSON_CreateNumber((double)state->gauges[gauge]));
    }
}

struct answer answer_inputs(const struct site *site, struct request *request)
{
    struct input_list list = {.array = cJSON_CreateArray()};
    list.ok = list.array != NULL;
    dw_rows *rows;
    dw_status status = dw_inputs(site->store, &rows, &request->err);
    while (list.ok && status == DW_OK && (status = dw_rows_next(rows, &request->err)) == DW_OK)
        add_stored(&list, rows);
    dw_rows_close(rows);
    if (list.ok)
        monitor_each_input(site->monitor, add_monitored, &list);
    if ((list.ok || fail_memory(&request->err)) && status == DW_DONE)
        return answer_json(list.array, &request->err);
    cJSON_Delete(list.array);
    return answer_failure(&request->err);
}
