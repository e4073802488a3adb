/* A warehouse from C: create it, feed it events, load two days, and ask about both.
 *
 *     cc lookup.c $(pkg-config --cflags --libs dwstore) -o lookup && ./lookup NEW_FOLDER */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <dwstore.h>

static const char DEFINITION[] =
    "{\"timezone\": \"UTC\","
    " \"sources\": {\"user_changes\": {\"from\": \"user\", \"key\": [\"id\"],"
    "   \"columns\": {\"id\": \"int\", \"level\": \"text\", \"credit\": \"decimal(8,2)\"}}},"
    " \"tables\": {\"users\": {\"kind\": \"zipper\", \"source\": \"user_changes\"}}}";

/* Two users sign up on 2020-06-14, and the first is promoted the day after. */
static const char EVENTS[] =
    "{\"database\":\"shop\",\"table\":\"user\",\"type\":\"insert\",\"ts\":1592128800,"
    "\"data\":{\"id\":1,\"level\":\"silver\",\"credit\":16.2}}\n"
    "{\"database\":\"shop\",\"table\":\"user\",\"type\":\"insert\",\"ts\":1592128860,"
    "\"data\":{\"id\":2,\"level\":\"silver\",\"credit\":null}}\n"
    "{\"database\":\"shop\",\"table\":\"user\",\"type\":\"update\",\"ts\":1592215200,"
    "\"data\":{\"id\":1,\"level\":\"gold\",\"credit\":50}}\n";

static dw_error err;

/* Ends the program on a failure. False for "no such row" and "no more rows". */
static bool ok(dw_status status)
{
    if (status != DW_OK && status != DW_NOT_FOUND && status != DW_DONE) {
        fprintf(stderr, "lookup: %s\n", err.message);
        exit((int)status);
    }
    return status == DW_OK;
}

static dw_day day(const char *text)
{
    dw_day parsed;
    ok(dw_day_parse(text, &parsed, &err));
    return parsed;
}

static void feed(dw_store *store)
{
    dw_ingest *ingest;
    ok(dw_ingest_open(store, NULL, &ingest, &err));
    ok(dw_ingest_feed(ingest, &(dw_chunk){.data = EVENTS, .size = strlen(EVENTS), .line = 1},
                      &err));
    ok(dw_ingest_finish(ingest, NULL, &err));
    printf("stored %" PRIu64 " events\n", dw_ingest_counts(ingest).stored);
    dw_ingest_close(ingest);
}

/* Prints the rows and closes them. Text is counted: it has no final NUL. */
static void print_users(const char *title, dw_rows *rows)
{
    printf("%s:\n", title);
    while (ok(dw_rows_next(rows, &err))) {
        const dw_value *level = dw_rows_find(rows, "level");
        const dw_value *credit = dw_rows_find(rows, "credit");
        char start[DW_DAY_TEXT_BYTES];
        printf("  user %" PRId64 " is %.*s since %s", dw_rows_find(rows, "id")->integer,
               (int)level->size, level->text,
               dw_day_format((dw_day)dw_rows_find(rows, "start_date")->integer, start));
        if (credit->type != DW_NULL)
            printf(", credit %.*s", (int)credit->size, credit->text);
        printf("\n");
    }
    dw_rows_close(rows);
}

static void ask(dw_store *store)
{
    const char *first[] = {"1"};
    const char *nobody[] = {"3"};
    dw_rows *rows;
    if (ok(dw_get(store, "users", first, 1, &(dw_when){.as_of = day("2020-06-14")}, &rows, &err)))
        print_users("as of 2020-06-14", rows);
    if (ok(dw_history(store, "users", first, 1, &rows, &err)))
        print_users("history", rows);
    if (ok(dw_scan(store, "users", &(dw_scan_options){.partition = DW_DAY_OPEN}, &rows, &err)))
        print_users("current rows", rows);
    if (!ok(dw_get(store, "users", nobody, 1, NULL, &rows, &err)))
        printf("%s\n", err.message);
    dw_rows_close(rows);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: lookup NEW_FOLDER\n");
        return 2;
    }
    dw_store *store;
    ok(dw_init(argv[1], DEFINITION, strlen(DEFINITION), NULL, &err));
    ok(dw_open(argv[1], NULL, &store, &err));
    feed(store);
    ok(dw_load(store, &(dw_load_options){.day = day("2020-06-15")}, NULL, &err));
    ask(store);
    dw_close(store);
    return 0;
}
