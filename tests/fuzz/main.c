/* One program for all targets: libFuzzer leaves `--target=NAME` to us. */
#include "catalog/definition.h"
#include "fuzz.h"

static void fuzz_log(struct bytes data)
{
    fuzz_binlog(data.data, data.size);
}

static void fuzz_wal(struct bytes data)
{
    fuzz_pgoutput(data.data, data.size);
}

/* The event formats share a function, and differ in their seeds. */
static const struct {
    const char *option;
    void (*run)(struct bytes data);
} targets[] = {
    {"--target=maxwell", fuzz_events}, {"--target=debezium", fuzz_events},
    {"--target=canal", fuzz_events},   {"--target=csv", fuzz_csv},
    {"--target=text", fuzz_text},      {"--target=stream", fuzz_stream},
    {"--target=infer", fuzz_infer},    {"--target=definition", fuzz_definition},
    {"--target=value", fuzz_value},    {"--target=row", fuzz_row},
    {"--target=dump", fuzz_dump},      {"--target=binlog", fuzz_log},
    {"--target=pgoutput", fuzz_wal},
};

static const char definition[] =
    "{\"timezone\": \"America/Santiago\", \"sources\": {\"s\": {\"from\": \"t\", \"key\": [\"id\"],"
    "\"columns\": {\"id\": \"int\", \"v\": {\"type\": \"text\", \"from\": \"w\"}, \"b\": \"bool\","
    "\"m\": {\"type\": \"text\", \"mask\": \"md5\"}, \"d\": \"decimal(6,2)\", \"f\": \"float\","
    "\"h\": {\"type\": \"text\", \"mask\": \"hmac-sha256\"}, \"e\": \"decimal(38,20)\","
    "\"day\": \"date\", \"t\": \"timestamp\","
    "\"u\": {\"type\": \"timestamp\", \"zone\": \"Asia/Tehran\", \"unit\": \"us\"}}}}}";

const struct schema *fuzz_schema;
static void (*target)(struct bytes data);

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    for (int i = 1; i < *argc; i++) {
        for (size_t t = 0; t < COUNT_OF(targets); t++)
            target = strcmp((*argv)[i], targets[t].option) == 0 ? targets[t].run : target;
    }
    dw_error err = {0};
    fuzz_schema = definition_check(bytes_text(definition), &err);
    CHECK(target && fuzz_schema);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target(bytes_of(data, size));
    return 0;
}

void fuzz_definition(struct bytes data)
{
    dw_error err = {0};
    struct schema *checked = definition_check(data, &err);
    CHECK(checked ? !failed(&err) : err.code == DW_USAGE && *err.message);
    if (!checked)
        return;
    struct schema *compiled = definition_compile(data, 0, &err);
    CHECK(compiled && compiled->relation_count == checked->relation_count);
    schema_release(compiled);
    schema_release(checked);
}
