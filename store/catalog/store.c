/* 1. A transaction's schema is the one of the generation that it reads, so a change made by another
 *    process holds from the next transaction on.
 * 2. The store keeps only schemas of committed generations. One that a write transaction made may
 *    be aborted, and its number used again. */
#include "catalog/store.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/request.h"
#include "catalog/catalog.h"
#include "catalog/migrate.h"

const char *dw_version(void)
{
    return DW_VERSION;
}

static bool check_exists(const char *folder, dw_error *err)
{
    if (kv_exists(folder))
        return true;
    struct stat status;
    if (stat(folder, &status) == 0 && !S_ISDIR(status.st_mode))
        return err_set(err, DW_USAGE, "\"%s\" is not a folder: name the one that holds data.mdb",
                       folder);
    if (access(folder, X_OK) != 0 && errno == EACCES)
        return err_system(err, EACCES, "cannot open the store in \"%s\"", folder);
    return err_set(err, DW_USAGE, worded("there is no store in \"%s\""), folder);
}

static void check_format(struct kv_txn *kv, void *store)
{
    migration_format(kv, ((dw_store *)store)->migrations);
}

dw_store *store_open(const char *folder, enum kv_mode mode, const dw_options *options,
                     dw_error *err)
{
    return store_open_knowing(folder, mode, options, &release_migrations, err);
}

dw_store *store_open_knowing(const char *folder, enum kv_mode mode, const dw_options *options,
                             const struct migrations *migrations, dw_error *err)
{
    size_t folder_size = strlen(folder) + 1;
    dw_store *store = check_exists(folder, err) ? alloc(err, 1, sizeof *store + folder_size) : NULL;
    if (!store)
        return NULL;
    store->folder = memcpy(store + 1, folder, folder_size);
    store->migrations = migrations;
    pthread_mutex_init(&store->mutex, NULL);
    store->options = options ? *options : (dw_options){0};
    store_masker(options, &store->masker);
    store->options.mask_key = NULL;
    store->kv = kv_open(folder, mode, err);
    if (store->kv)
        kv_abort(kv_read(store->kv, check_format, store, err));
    if (!failed(err))
        return store;
    dw_close(store);
    return NULL;
}

void store_masker(const dw_options *options, struct masker *masker)
{
    const char *secret = options ? options->mask_key : NULL;
    masker_init(masker, secret && *secret ? secret : NULL);
}

dw_status dw_open(const char *folder, const dw_options *options, dw_store **store, dw_error *err)
{
    err_clear(err);
    *store = store_open(folder, KV_SHARED, options, err);
    return err->code;
}

dw_status dw_clone(dw_store *store, const dw_clone_request *given, dw_store **clone, dw_error *err)
{
    err_clear(err);
    dw_clone_request request;
    dw_store *self = *clone =
        REQUEST_READ(&request, given, err) ? alloc(err, 1, sizeof *self) : NULL;
    if (!self)
        return err->code;
    self->original = store;
    store->clones++;
    self->folder = store->folder;
    self->kv = store->kv;
    self->migrations = store->migrations;
    self->options = store->options;
    self->masker = store->masker;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_mutex_lock(&store->mutex);
    self->schema = store->schema ? schema_retain(store->schema) : NULL;
    pthread_mutex_unlock(&store->mutex);
    self->pin = store->pin;
    if (request.one_commit && !self->pin)
        self->pin = kv_read(self->kv, NULL, NULL, &self->pin_err);
    if (!err_copy(err, &self->pin_err)) {
        dw_close(self);
        *clone = NULL;
    }
    return err->code;
}

void dw_close(dw_store *store)
{
    if (!store || store->clones-- > 0)
        return;
    schema_release(store->schema);
    if (store->original && store->pin != store->original->pin)
        kv_abort(store->pin);
    if (store->original)
        dw_close(store->original);
    else if (store->kv)
        kv_close(store->kv);
    pthread_mutex_destroy(&store->mutex);
    explicit_bzero(&store->masker, sizeof store->masker);
    free(store);
}

/* For a transaction that has written nothing yet. */
static const struct schema *committed_schema(dw_store *store, struct kv_txn *kv)
{
    uint64_t generation = catalog_generation(kv);
    if (failed(kv_error(kv)))
        return NULL;
    pthread_mutex_lock(&store->mutex);
    const struct schema *schema = store->schema;
    if (schema && schema->generation == generation) {
        schema_retain(schema);
    } else {
        schema = catalog_schema(kv, store->migrations);
        if (schema && (!store->schema || store->schema->generation < generation)) {
            schema_release(store->schema);
            store->schema = schema_retain(schema);
        }
    }
    pthread_mutex_unlock(&store->mutex);
    if (schema && schema->format == 1 && !kv_check_in_place(kv)) {
        schema_release(schema);
        return NULL;
    }
    return schema;
}

struct preparation {
    struct txn *txn;
    void (*prepare)(struct txn *txn, void *context);
    void *context;
};

static void prepare_read(struct kv_txn *kv, void *context)
{
    struct preparation *preparation = context;
    struct txn *txn = preparation->txn;
    const struct schema *schema = committed_schema(txn->store, kv);
    txn->kv = kv;
    if (!schema)
        return;
    txn->schema = schema;
    if (preparation->prepare)
        preparation->prepare(txn, preparation->context);
}

static void txn_forget(struct txn *txn)
{
    schema_release(txn->schema);
    txn->schema = NULL;
    txn->kv = NULL;
}

/* On the commit of `base` or, if that is NULL, on the newest. */
static bool begin_read(struct txn *txn, dw_store *store, const struct kv_txn *base,
                       void (*prepare)(struct txn *txn, void *context), void *context,
                       dw_error *err)
{
    *txn = (struct txn){.store = store, .err = err};
    if (store_cancelled(store, err))
        return false;
    struct preparation preparation = {txn, prepare, context};
    struct kv_txn *kv = base ? kv_read_same(base, err) : kv_read(store->kv, NULL, NULL, err);
    if (kv)
        prepare_read(kv, &preparation);
    if (failed(err)) {
        kv_abort(kv);
        txn_forget(txn);
    }
    return txn->kv != NULL;
}

bool txn_read(struct txn *txn, dw_store *store, void (*prepare)(struct txn *txn, void *context),
              void *context, dw_error *err)
{
    return begin_read(txn, store, store->pin, prepare, context, err);
}

bool txn_read_same(struct txn *txn, const struct txn *base,
                   void (*prepare)(struct txn *txn, void *context), void *context, dw_error *err)
{
    return begin_read(txn, base->store, base->kv, prepare, context, err);
}

static void tell_waiting(void *store)
{
    store_notice(store, "waiting for another writer to finish");
}

bool store_check(dw_store *store, dw_error *err)
{
    return kv_check(store->kv, tell_waiting, store, err);
}

static bool begin_write(struct txn *txn, dw_store *store, dw_error *err)
{
    *txn = (struct txn){.store = store, .err = err};
    if (store_cancelled(store, err))
        return false;
    if (store->pin)
        return err_set(err, DW_USAGE, "a handle on one commit cannot write");
    txn->kv = kv_write(store->kv, tell_waiting, store, err);
    txn->schema = txn->kv ? committed_schema(store, txn->kv) : NULL;
    if (!txn->schema)
        txn_abort(txn);
    return txn->kv != NULL;
}

bool txn_write(struct txn *txn, dw_store *store, dw_error *err)
{
    while (begin_write(txn, store, err) && txn->schema->format < store->migrations->newest_format)
        migration_commit_next(txn);
    return txn->kv != NULL;
}

bool txn_write_dry(struct txn *txn, dw_store *store, dw_error *err)
{
    if (begin_write(txn, store, err) && !migration_rehearse(txn))
        txn_abort(txn);
    txn->dry = true;
    return txn->kv != NULL;
}

bool txn_commit(struct txn *txn)
{
    if (!txn->kv)
        return false;
    store_cancelled(txn->store, txn->err);
    assert(!txn->dry);
    bool committed = kv_commit(txn->kv);
    txn_forget(txn);
    return committed;
}

void txn_abort(struct txn *txn)
{
    if (!txn->kv)
        return;
    kv_abort(txn->kv);
    txn_forget(txn);
}

void txn_schema_changed(struct txn *txn)
{
    catalog_next_generation(txn->kv);
    const struct schema *schema = catalog_schema(txn->kv, txn->store->migrations);
    if (schema) {
        schema_release(txn->schema);
        txn->schema = schema;
    }
}

bool txn_check_secret(struct txn *txn, bool writing)
{
    if (!txn->schema->keyed && !txn->schema->keyed_identity)
        return !failed(txn->err);
    return catalog_check_secret(txn->kv, &txn->store->masker, writing);
}

void dw_cancel(dw_store *store)
{
    store->cancelled = true;
}

bool store_cancelled(const dw_store *store, dw_error *err)
{
    return store->cancelled && !err_store(err, DW_CAUSE_CANCELLED, "cancelled");
}

dw_instant store_now(const dw_store *store)
{
    if (store->options.now)
        return store->options.now(store->options.context);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

void store_notice(const dw_store *store, const char *format, ...)
{
    if (!store->options.notice)
        return;
    char message[sizeof((dw_error *)NULL)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    store->options.notice(store->options.context, message);
}

void store_progress(const dw_store *store, const char *task, const char *unit, uint64_t done,
                    uint64_t total)
{
    if (store->options.progress)
        store->options.progress(store->options.context, &(dw_progress){task, unit, done, total});
}

dw_status dw_definition(dw_store *store, char **definition, dw_error *err)
{
    err_clear(err);
    *definition = NULL;
    struct txn txn;
    if (!txn_read(&txn, store, NULL, NULL, err))
        return err->code;
    struct bytes text = catalog_get(txn.kv, "definition");
    *definition = failed(err) ? NULL : alloc(err, text.size + 1, 1);
    if (*definition)
        memcpy(*definition, text.data, text.size);
    txn_abort(&txn);
    return err->code;
}

void dw_close_at_exit(dw_store *store)
{
    if (store && !store->original && !store->clones) {
        kv_close_at_exit(store->kv);
        store->kv = NULL;
    }
    dw_close(store);
}
