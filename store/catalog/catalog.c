#include "catalog/catalog.h"

#include <stdio.h>

#include "catalog/definition.h"
#include "catalog/migrate.h"
#include "catalog/route.h"

struct bytes catalog_get(struct kv_txn *kv, const char *name)
{
    struct bytes value;
    if (!kv_get(kv_side(kv, SIDE_CATALOG, NULL), bytes_text(name), &value))
        return bytes_of(NULL, 0);
    return value;
}

void catalog_put(struct kv_txn *kv, const char *name, struct bytes value)
{
    kv_put(kv_side(kv, SIDE_CATALOG, NULL), bytes_text(name), value);
}

void catalog_remove(struct kv_txn *kv, const char *name)
{
    kv_delete(kv_side(kv, SIDE_CATALOG, NULL), bytes_text(name));
}

bool catalog_damaged(struct kv_txn *kv, const char *what)
{
    return kv_damaged(kv_side(kv, SIDE_CATALOG, NULL), what);
}

uint64_t catalog_get_number(struct kv_txn *kv, const char *name)
{
    struct unpack in = unpack_of(catalog_get(kv, name));
    uint64_t number = take_varint(&in);
    if (in.bad)
        err_damage(kv_error(kv),
                   "the data file has no \"%s\" in its catalog: it is damaged, or not dwctl's",
                   name);
    return number;
}

void catalog_put_number(struct kv_txn *kv, const char *name, uint64_t number)
{
    uint8_t bytes[VARINT_BYTES_MAX];
    catalog_put(kv, name, bytes_of(bytes, (size_t)(put_varint(bytes, number) - bytes)));
}

void catalog_make_parts(struct kv_txn *kv)
{
    SIDE_EACH (side) {
        if (side->owners != OF_STORE)
            continue;
        struct kv_part *part = kv_side(kv, side->name, NULL);
        if (kv_count(part) == 0) {
            kv_put(part, bytes_text("-"), bytes_text(""));
            kv_delete(part, bytes_text("-"));
        }
    }
}

void catalog_create(struct kv_txn *kv, struct bytes definition, const struct schema *schema)
{
    catalog_make_parts(kv);
    catalog_put_number(kv, "format", DW_FORMAT_VERSION);
    catalog_put_number(kv, "generation", 1);
    catalog_put_number(kv, "keyed-identity", schema->keyed);
    catalog_put(kv, "definition", definition);
    SCHEMA_EACH (relation, schema) {
        slots_save(kv, relation);
        catalog_put_reads(kv, relation);
    }
}

uint64_t catalog_generation(struct kv_txn *kv)
{
    return catalog_get_number(kv, "generation");
}

void catalog_next_generation(struct kv_txn *kv)
{
    catalog_put_number(kv, "generation", catalog_generation(kv) + 1);
}

/* ---- "origin/<name>": a source or live table of format 1, and its newest event then ---- */

#define ORIGIN_OF(relation) name_origin(relation, (char[KV_NAME_BYTES_MAX]){0})

static const char *name_origin(const struct relation *relation, char name[KV_NAME_BYTES_MAX])
{
    snprintf(name, KV_NAME_BYTES_MAX, "origin/%s", relation->name);
    return name;
}

void catalog_put_origin(struct kv_txn *kv, const struct relation *relation, dw_instant through)
{
    catalog_put_number(kv, ORIGIN_OF(relation), (uint64_t)through);
}

void catalog_remove_origin(struct kv_txn *kv, const struct relation *relation)
{
    catalog_remove(kv, ORIGIN_OF(relation));
}

static void load_origins(struct kv_txn *kv, struct schema *schema)
{
    for (size_t i = 0; i < schema->relation_count; i++) {
        struct relation *relation = &schema->relations[i];
        relation->made_in_format_1 =
            (relation->kind == KIND_SOURCE || relation->kind == KIND_LIVE) &&
            (schema->format == 1 || catalog_get(kv, ORIGIN_OF(relation)).size);
        if (relation->made_in_format_1)
            relation->format_1_through =
                schema->format == 1 ? INT64_MAX
                                    : (dw_instant)catalog_get_number(kv, ORIGIN_OF(relation));
    }
}

/* ---- The schema ---- */

const struct schema *catalog_schema(struct kv_txn *kv, const struct migrations *known)
{
    dw_error *err = kv_error(kv);
    uint64_t format = migration_format(kv, known);
    size_t routes = kv_count(kv_side(kv, SIDE_ROUTES, NULL));
    struct bytes definition = catalog_get(kv, "definition");
    if (failed(err))
        return NULL;
    struct schema *schema = definition_compile(definition, routes, err);
    if (!schema) {
        /* No fault of this caller's: the machine lacks the time zone, say. */
        err_recast(err, DW_CAUSE_NONE);
        err_wrap(err, "cannot use the store");
        return NULL;
    }
    schema->format = format;
    schema->generation = catalog_generation(kv);
    schema->keyed_identity = catalog_get_number(kv, "keyed-identity");
    catalog_load_reads(kv, schema);
    routes_load(kv, schema, routes);
    load_origins(kv, schema);
    for (size_t i = 0; i < schema->relation_count && !failed(err); i++)
        slots_load(kv, &schema->relations[i], &schema->arena);
    schema->arena.err = schema->zones.err = NULL;
    if (!failed(err))
        return schema;
    schema_release(schema);
    return NULL;
}

size_t catalog_fingerprint(const struct masker *masker, uint8_t digest[MASK_BYTES_MAX])
{
    struct masker copy = *masker;
    return mask_digest(&copy, MASK_HMAC_SHA256, bytes_text("dwctl fingerprint"), digest);
}

bool catalog_check_secret(struct kv_txn *kv, const struct masker *masker, bool record)
{
    dw_error *err = kv_error(kv);
    if (!masker->keyed)
        return err_set(err, DW_USAGE,
                       worded("this store masks with hmac-sha256: give the mask key"));
    uint8_t digest[MASK_BYTES_MAX];
    size_t size = catalog_fingerprint(masker, digest);
    struct bytes known = catalog_get(kv, "fingerprint");
    if (known.size && !bytes_equal(known, bytes_of(digest, size)))
        return err_set(err, DW_USAGE,
                       worded("the mask key is not the secret that this store masks with"));
    if (!known.size && record)
        catalog_put(kv, "fingerprint", bytes_of(digest, size));
    return !failed(err);
}
