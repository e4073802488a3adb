/* A store is built in a subfolder and its data file then renamed into place, so a folder holds a
 * whole store or none. An init holds a lock on the folder, and first clears away
 * what a killed one left. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folder.h"
#include "catalog/catalog.h"
#include "catalog/definition.h"
#include "query/sql/resolve.h"

#define DRAFT ".init"

enum { RETRY_MICROS = 10000 };

struct creation {
    const char *folder;
    int folder_fd;
    struct bytes definition;
    const struct schema *schema;
    const dw_options *options;
    dw_error *err;
};

static bool check_vacant(const char *folder, dw_error *err)
{
    return !kv_exists(folder) ||
           err_set(err, DW_USAGE, worded("\"%s\" already holds a store"), folder);
}

static bool fail_system(const struct creation *creation)
{
    return err_system(creation->err, errno, "cannot create a store in \"%s\"", creation->folder);
}

static bool write_draft(const struct creation *creation)
{
    dw_error *err = creation->err;
    if (mkdirat(creation->folder_fd, DRAFT, 0700) != 0)
        return fail_system(creation);
    struct buf path = {.err = err};
    buf_printf(&path, "%s/" DRAFT, creation->folder);
    const char *draft = buf_string(&path);
    struct kv *kv = failed(err) ? NULL : kv_open(draft, KV_CREATE, err);
    struct kv_txn *txn = kv ? kv_write(kv, NULL, NULL, err) : NULL;
    if (txn) {
        struct masker masker;
        store_masker(creation->options, &masker);
        catalog_create(txn, creation->definition, creation->schema);
        if (creation->schema->keyed && masker.keyed)
            catalog_check_secret(txn, &masker, true);
        kv_commit(txn);
    }
    if (kv)
        kv_close(kv);
    buf_free(&path);
    return !failed(err);
}

static void create_locked(const struct creation *creation)
{
    int fd = creation->folder_fd;
    folder_remove(fd, DRAFT);
    if (write_draft(creation) &&
        (renameat(fd, DRAFT "/data.mdb", fd, "data.mdb") != 0 || fsync(fd) != 0))
        fail_system(creation);
    folder_remove(fd, DRAFT);
}

/* Does not block: whoever opens the store that another init has made holds the lock, too. */
static bool lock_folder(const struct creation *creation)
{
    while (flock(creation->folder_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return fail_system(creation);
        if (!check_vacant(creation->folder, creation->err))
            return false;
        usleep(RETRY_MICROS);
    }
    return check_vacant(creation->folder, creation->err);
}

static void create(struct creation *creation)
{
    bool made = mkdir(creation->folder, 0700) == 0;
    if (made || errno == EEXIST)
        creation->folder_fd = open(creation->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (creation->folder_fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        err_set(creation->err, DW_USAGE, "cannot create a store in \"%s\": %s", creation->folder,
                errno == ENOENT ? "the folder above it does not exist" : "it is not a folder");
    else if (creation->folder_fd < 0)
        fail_system(creation);
    else if (lock_folder(creation) &&
             (!made || folder_sync_parent(creation->folder_fd) || fail_system(creation)))
        create_locked(creation);
    if (creation->folder_fd >= 0)
        close(creation->folder_fd);
}

dw_status dw_init(const char *folder, const char *definition, size_t size,
                  const dw_options *options, dw_error *err)
{
    err_clear(err);
    struct schema *schema = definition_check(bytes_of(definition, size), err);
    if (schema && resolve_statements(schema, NULL, err))
        create(&(struct creation){folder, -1, bytes_of(definition, size), schema, options, err});
    schema_release(schema);
    return err->code;
}
