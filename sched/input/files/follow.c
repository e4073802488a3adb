/* The input that --follow makes: which file is read next, and what its end means. follow.h has the
 * definitions and the invariants. */
#include "follow.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    SCAN_MS = 40,
    SCAN_SHARE = 10,       /* scans of a large folder take a tenth of the time at most */
    SETTLE_MS = 100,       /* file times are coarse: a change can hide behind the last one */
    WHOLE_LINE_MS = 2000,  /* how long a whole event waits for its line end */
    TORN_LINE_MS = 10000,  /* how long half a line waits, in a file that was renamed away */
    MOVED_OUT_MS = 60000,  /* how long a file that has left its folder is still watched */
    UNREADABLE_MS = 60000, /* between attempts, unless the file changes */
};

static enum last_line last_line_of(const struct file *file, uint64_t now)
{
    uint64_t quiet = now - file->changed_ms;
    if (file->deleted || (file->moved_out && quiet >= TORN_LINE_MS))
        return LAST_LINE_COUNTS;
    return file->moved_out || quiet >= WHOLE_LINE_MS ? LAST_LINE_IF_WHOLE : LAST_LINE_WAITS;
}

/* Whether to look again at a file that the scan saw no change in. */
static bool needs_another_read(const struct file *file, uint64_t now)
{
    if (file->troubled)
        return now - file->read_ms >= UNREADABLE_MS;
    if (file->half_line && last_line_of(file, now) != file->tried)
        return true;
    return file->tail.fd >= 0 && (file->deleted || file->read_ms < file->changed_ms + SETTLE_MS);
}

/* Rotated files that lie beside a followed one are watched for as long as they exist. */
static bool has_left(const struct file *file, uint64_t now)
{
    return file->moved_out && file->misses == 0 && file->root->is_folder && !file->root->troubled &&
           !file->pending && now - file->changed_ms >= MOVED_OUT_MS;
}

static bool rescan(struct follow *follow, struct feed *feed)
{
    uint64_t started = steady_ms();
    files_free_gone(follow);
    if (!discover_files(follow, feed))
        return false;
    uint64_t now = steady_ms();
    for (size_t i = 0; i < follow->count; i++) {
        struct file *file = follow->files[i];
        if (file->gone || !file->root)
            continue;
        file->pending = file->misses == 0 && (file->pending || needs_another_read(file, now));
        if (follow->goal_wanted) {
            file->before_goal = file->pending;
            file->goal = file->size;
        }
        feed->uncommitted |= file->unsaved;
        if (has_left(file, now) && !file_forget(follow, file, feed))
            return false;
    }
    for (size_t i = 0; i < follow->root_count; i++)
        follow->roots[i].next = 0;
    follow->goal_wanted = false;
    follow->next_scan_ms = now + SCAN_MS + SCAN_SHARE * (now - started);
    return true;
}

static bool start_again(struct follow *follow, struct file *file, struct feed *feed)
{
    if (!file->moved_out)
        log_line("%s was truncated or replaced", file->path);
    if (file->root->is_folder && !file->moved_out) {
        file_close(follow, file);
        file->tail.position = (struct tail_position){0};
        file->unsaved = true;
        return feed_position(feed, file->input, NULL); /* ends its upstream transaction */
    }
    /* What the path holds now is a new file, to be read after any that were rotated away. */
    follow->goal_wanted |= file->before_goal;
    file->root->check_rotated = true;
    return discover_copy_or_forget(follow, file, feed) && rescan(follow, feed);
}

static bool reach_end(struct follow *follow, struct file *file, struct feed *feed)
{
    file->pending = file->before_goal = false;
    if (!file->half_line)
        root_note_read(file->root, file->modified);
    return !file->deleted || discover_copy_or_forget(follow, file, feed);
}

struct reading {
    struct follow *follow;
    const struct file *file;
};

/* Invariant 5. */
static bool was_emptied(void *context)
{
    const struct reading *reading = context;
    return discover_is_overtaken(reading->follow, reading->file);
}

static bool read_file(struct follow *follow, struct file *file, struct feed *feed)
{
    assert(file->serial != 0 && !file->gone); /* invariant 3 */
    uint64_t now = steady_ms();
    struct tail_request request = {.feed = feed,
                                   .input = file->input,
                                   .path = file->path,
                                   .last_line = last_line_of(file, now),
                                   .buffer = follow->buffer,
                                   .was_emptied = was_emptied,
                                   .context = &(struct reading){follow, file}};
    uint64_t extent = file->tail.position.extent, offset = file->tail.position.offset;
    enum tail_result result = TAIL_UNREADABLE;
    if (file_open(follow, file)) {
        result = tail_read(&file->tail, &request);
    } else if (errno == ENOENT || errno == ESTALE) {
        follow->next_scan_ms = 0; /* it has just been moved */
        return true;
    } else {
        fail(&request.why, DW_STORE, "%s", strerror(errno));
    }
    file->read_ms = now;
    file->tried = request.last_line;
    file->half_line = result == TAIL_HALF_LINE;
    file->unsaved |= file->tail.position.extent != extent || file->tail.position.offset != offset;
    feed->uncommitted |= file->unsaved;

    if (result == TAIL_UNREADABLE) {
        monitor_trouble(follow->monitor, file->input, "cannot read %s: %s", file->path,
                        request.why.message);
        file->troubled = true;
        file->pending = file->before_goal = false;
        return !file->deleted || file_forget(follow, file, feed);
    }
    if (file->troubled)
        monitor_well(follow->monitor, file->input);
    file->troubled = false;
    if (result == TAIL_REPLACED)
        return start_again(follow, file, feed);
    if (result == TAIL_END || result == TAIL_HALF_LINE)
        return reach_end(follow, file, feed);
    file->before_goal &= file->tail.position.extent < file->goal;
    return result == TAIL_MORE;
}

static struct file *next_pending(const struct follow *follow, struct root *root)
{
    for (; root->next < follow->count; root->next++) {
        struct file *file = follow->files[root->next];
        if (file->root == root && file->pending)
            return file;
    }
    return NULL;
}

static enum flow follow_read(struct input *input, struct feed *feed)
{
    struct follow *follow = (struct follow *)input;
    if (steady_ms() >= follow->next_scan_ms && !rescan(follow, feed))
        return FLOW_FAILED;
    enum flow flow = FLOW_DRAINED;
    for (size_t i = 0; i < follow->root_count; i++) {
        struct file *file = next_pending(follow, &follow->roots[i]);
        if (file && !read_file(follow, file, feed))
            return FLOW_FAILED;
        if (next_pending(follow, &follow->roots[i]))
            flow = FLOW_MORE;
    }
    return flow;
}

static void follow_set_goal(struct input *input)
{
    struct follow *follow = (struct follow *)input;
    follow->goal_wanted = true;
    follow->next_scan_ms = 0;
}

static bool follow_at_goal(const struct input *input)
{
    const struct follow *follow = (const struct follow *)input;
    for (size_t i = 0; i < follow->count; i++) {
        if (follow->files[i]->before_goal)
            return false;
    }
    return !follow->goal_wanted;
}

static void follow_report(struct input *input)
{
    struct follow *follow = (struct follow *)input;
    for (struct root *root = follow->roots; root < follow->roots + follow->root_count; root++) {
        uint64_t lag = 0;
        for (size_t i = 0; i < follow->count; i++) {
            const struct file *file = follow->files[i];
            if (file->root == root && !file->gone && file->size > file->tail.position.extent)
                lag += file->size - file->tail.position.extent;
        }
        monitor_gauge(follow->monitor, root->path, GAUGE_LAG_BYTES, lag);
    }
}

/* A path that was missing at the last stop is still trouble, until a scan finds it. */
static bool follow_owns(const struct input *input, const char *name)
{
    const struct follow *follow = (const struct follow *)input;
    for (size_t i = 0; i < follow->root_count; i++) {
        if (strcmp(follow->roots[i].path, name) == 0)
            return access(name, F_OK) != 0;
    }
    return false;
}

/* ---- Opening ---- */

static void follow_close(struct input *input)
{
    struct follow *follow = (struct follow *)input;
    for (size_t i = 0; i < follow->count; i++)
        follow->files[i]->troubled = false; /* closing does not end a trouble */
    follow_rewind(input);
    for (size_t i = 0; i < follow->root_count; i++)
        free(follow->roots[i].path);
    free(follow->roots);
    free(follow->files);
    free(follow->buffer);
    free(follow);
}

/* Links are not resolved: the path need not exist, and a link may be pointed elsewhere later. */
static bool add_root(struct follow *follow, const char *given, dw_error *err)
{
    struct stat status;
    if (strcmp(given, "-") == 0 ||
        (stat(given, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
        return fail(err, DW_USAGE, "--follow '%s' is no file or folder; `dwctl ingest` reads pipes",
                    given);
    char *path, *here = *given == '/' ? strdup("") : getcwd(NULL, 0);
    int size = here ? asprintf(&path, "%s%s%s", here, *given == '/' ? "" : "/", given) : -1;
    free(here);
    if (size < 0)
        return fail(err, DW_STORE, "--follow '%s': %s", given, strerror(errno));
    while (size > 1 && path[size - 1] == '/')
        path[--size] = '\0';
    follow->roots[follow->root_count++] =
        (struct root){.path = path, .id = XXH3_64bits(path, (size_t)size)};
    return true;
}

bool follow_open(const struct input_context *context, dw_error *err)
{
    static const struct input_calls calls = {
        .rewind = follow_rewind,
        .resume = follow_resume,
        .read = follow_read,
        .save = follow_save,
        .set_goal = follow_set_goal,
        .at_goal = follow_at_goal,
        .report = follow_report,
        .owns = follow_owns,
        .close = follow_close,
    };
    const struct options *options = context->options;
    if (options->follow.count == 0)
        return true;
    struct follow *follow = malloc(sizeof *follow);
    if (!follow)
        return fail_memory(err);
    *follow = (struct follow){
        .input = {&calls, "files"},
        .options = options,
        .monitor = context->monitor,
        .roots = calloc(options->follow.count, sizeof(struct root)),
        .buffer = malloc(TAIL_BUFFER_BYTES),
    };
    bool ok = follow->roots && follow->buffer;
    if (!ok)
        fail_memory(err);
    for (size_t i = 0; ok && i < options->follow.count; i++)
        ok = add_root(follow, options->follow.items[i], err);
    if (ok)
        return input_add(context, &follow->input, err);
    follow_close(&follow->input);
    return false;
}
