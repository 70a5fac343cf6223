/* windrow: SQL window functions over Arrow's C data interface.
 *
 * Statuses. A function that can fail returns a windrow_status, and windrow_last_error has the
 * message. After a failure, a handle that was to be made is NULL, and an Arrow struct that was to
 * be filled is marked as released.
 *
 * Ownership. Each handle is freed once, by its own function, which accepts NULL. Handles may be
 * freed in any order. Text and const structs are only read, during the call. An ArrowArray or an
 * ArrowArrayStream that goes in is moved: windrow releases it, on any thread, and also if the call
 * fails. The caller releases each Arrow struct that comes out, which may outlive all handles.
 * A struct that is moved in may also be the call's `out`.
 *
 * Threads. Any number of threads may use a const handle at once, and one at a time any other.
 * Handles that were not in use at a fork work in the child too.
 */
#ifndef WINDROW_H
#define WINDROW_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's specification fixes these definitions and their guards. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

/* The version of this header, and that of the library that was linked. */
#define WINDROW_VERSION "0.1.0"
const char *windrow_version(void);

/* Later versions may add failures. */
typedef int32_t windrow_status;
enum {
    WINDROW_OK = 0,
    WINDROW_INVALID_ARGUMENT = 1, /* A NULL, a released struct, or a call at the wrong time. */
    WINDROW_INVALID_WINDOW = 2,   /* A window is malformed, or doesn't fit the schema. */
    WINDROW_INVALID_DATA = 3,     /* The rows can't be used. */
    WINDROW_OVERFLOW = 4,         /* A result doesn't fit its type. */
    WINDROW_LIMIT = 5,            /* Past the memory limit, or another documented one. */
    WINDROW_IO = 6,               /* A spill file failed, or a thread can't be started. */
    WINDROW_CANCELLED = 7,
    WINDROW_UNSORTED = 8, /* A row broke the promised order. */
    WINDROW_INTERNAL = 9  /* A panic was caught: a fault in windrow, or a malformed Arrow struct. */
};

/* The message of this thread's last failure, in UTF-8. It is never NULL, and lasts until the next. */
const char *windrow_last_error(void);

/* Options: the rules on which engines differ, and the threads. A plan copies them. */
typedef struct windrow_options windrow_options;

/* `dialect` is "standard", "duckdb", "presto", "spark" or "hive". */
windrow_status windrow_options_new(const char *dialect, windrow_options **out);
/* From serialized options, which can set each rule on its own. */
windrow_status windrow_options_from_json(const char *json, windrow_options **out);
/* 0, the default, shares the process's pool of one thread a core. 1 stays on the calling thread.
 * More, up to 1024, start a pool that all plans from these options share. */
windrow_status windrow_options_set_threads(windrow_options *options, size_t threads);
void windrow_options_free(windrow_options *options);

/* A cancellation stops the calls and the streams that were given it, now and for good. */
typedef struct windrow_cancellation windrow_cancellation;

windrow_cancellation *windrow_cancellation_new(void);
void windrow_cancel(const windrow_cancellation *cancellation);
void windrow_cancellation_free(windrow_cancellation *cancellation);

/* A plan is some windows that were checked against a schema. A schema is a struct of columns, and
 * a batch is a struct array of them. `options` and `cancellation` may always be NULL. */
typedef struct windrow_plan windrow_plan;

/* Each window is one call with OVER, such as "rank() OVER (ORDER BY price) AS place", or an
 * expression around such calls. */
windrow_status windrow_plan_from_sql(const struct ArrowSchema *schema, const char *const *windows,
                                     size_t count, const windrow_options *options,
                                     windrow_plan **out);
/* Each window is a serialized window or expression. */
windrow_status windrow_plan_from_json(const struct ArrowSchema *schema, const char *const *windows,
                                      size_t count, const windrow_options *options,
                                      windrow_plan **out);
/* The schema of the results: one column for each window. */
windrow_status windrow_plan_schema(const windrow_plan *plan, struct ArrowSchema *out);
/* The results for a batch whose rows are in any order. They are in that order. */
windrow_status windrow_plan_evaluate(const windrow_plan *plan, struct ArrowArray *batch,
                                     const windrow_cancellation *cancellation,
                                     struct ArrowArray *out);
void windrow_plan_free(windrow_plan *plan);

/* A stream takes batches, and gives their columns and then the results, in the input's order.
 * Once its work has failed, every later push, finish and next fails in the same way. */
typedef struct windrow_stream windrow_stream;

/* Without WINDROW_SORTED, rows may come in any order, and all wait for the input's end. */
enum {
    WINDROW_SORTED = 1,   /* Each window's partitions come together, and in its order. */
    WINDROW_UNCHECKED = 2 /* The promise is taken on trust. A false one gives wrong results. */
};
windrow_status windrow_stream_new(const windrow_plan *plan, uint32_t order_flags,
                                  const windrow_cancellation *cancellation, windrow_stream **out);

typedef struct windrow_sort_key {
    size_t column;
    int32_t descending;
    int32_t nulls_first;
} windrow_sort_key;

/* For rows that come together if they are equal in the columns `grouped_by`, which must be
 * partition keys of every window, and that are ordered by `sorted_by` within such a group. Either
 * list may be empty. The only flag is WINDROW_UNCHECKED. */
windrow_status windrow_stream_new_grouped(const windrow_plan *plan, const size_t *grouped_by,
                                          size_t grouped_count, const windrow_sort_key *sorted_by,
                                          size_t sorted_count, uint32_t order_flags,
                                          const windrow_cancellation *cancellation,
                                          windrow_stream **out);
/* A window join: the stream takes the rows of a left table, and its windows are over the rows of
 * `right`. They are SQL text as for windrow_plan_from_sql, without FROM. Their keys are looked up in
 * both tables, their other columns in `right`, and columns outside any window in the left table.
 *
 * It takes over `right`, also if it fails, and reads it during windrow_stream_next: on the calling
 * thread or, if the options have threads of their own, on one of those. The only flag is
 * WINDROW_SORTED, which here promises that both tables are in the order of the first ORDER BY key. */
windrow_status windrow_stream_new_join(const struct ArrowSchema *left_schema,
                                       struct ArrowArrayStream *right, const char *const *windows,
                                       size_t count, const windrow_options *options,
                                       uint32_t order_flags,
                                       const windrow_cancellation *cancellation,
                                       windrow_stream **out);
/* Before the first push. Past `bytes`, rows spill to the folder or, if it is NULL, the stream fails.
 * By default the limit is half of the process's memory, and rows spill to the temporary folder. */
windrow_status windrow_stream_set_memory_limit(windrow_stream *stream, size_t bytes,
                                               const char *spill_dir);
windrow_status windrow_stream_schema(const windrow_stream *stream, struct ArrowSchema *out);
windrow_status windrow_stream_push(windrow_stream *stream, struct ArrowArray *batch);
/* Ends the input, so that the rows that still wait can be taken. */
windrow_status windrow_stream_finish(windrow_stream *stream);
/* The next finished rows. `out->release` is NULL if there are none yet or, after finish, none left. */
windrow_status windrow_stream_next(windrow_stream *stream, struct ArrowArray *out);
/* Makes an ArrowArrayStream that pushes, finishes and takes for you. It reads `input` on the thread
 * that reads `out`. It takes over `stream`, also if it fails. The errors of `out` are ENOMEM for a
 * limit, EIO for a spill file and otherwise EINVAL, each with its message. */
windrow_status windrow_stream_connect(windrow_stream *stream, struct ArrowArrayStream *input,
                                      struct ArrowArrayStream *out);
void windrow_stream_free(windrow_stream *stream);

/* A live state takes rows that keep coming, with their keys interleaved. Each call that gives rows
 * gives those that are now final, which may be none: their columns, and then the results. After any
 * failure the state is as it was before the call. */
typedef struct windrow_live windrow_live;

/* A window that needs its partition's last row is WINDROW_INVALID_WINDOW. */
windrow_status windrow_live_new(const windrow_plan *plan, windrow_live **out);
/* A batch that would pass `bytes` is WINDROW_LIMIT. By default that is half of the process's memory. */
windrow_status windrow_live_set_memory_limit(windrow_live *live, size_t bytes);
windrow_status windrow_live_schema(windrow_live *live, struct ArrowSchema *out);
/* A batch may be in any order. A row that is earlier than its key's last row of an earlier batch, or
 * than a time that was advanced to, is WINDROW_UNSORTED. */
windrow_status windrow_live_update(windrow_live *live, struct ArrowArray *batch,
                                   const windrow_cancellation *cancellation,
                                   struct ArrowArray *out);
/* Gives what an update would, and keeps nothing. */
windrow_status windrow_live_peek(windrow_live *live, struct ArrowArray *batch,
                                 const windrow_cancellation *cancellation, struct ArrowArray *out);
/* Promises that no later row is earlier than a value of the first order key, and frees the keys that
 * no later frame can reach. `time` is a batch of `schema`, with one column and one row. */
windrow_status windrow_live_advance(windrow_live *live, const struct ArrowSchema *schema,
                                    struct ArrowArray *time, struct ArrowArray *out);
/* Ends the input, and gives the rows that still wait. */
windrow_status windrow_live_finish(windrow_live *live, struct ArrowArray *out);
/* An estimate of the memory that the state takes. */
windrow_status windrow_live_retained_bytes(windrow_live *live, size_t *out);

/* Bytes that come out. After a failure, and once they are freed, `data` is NULL. */
typedef struct windrow_bytes {
    uint8_t *data;
    size_t size;
} windrow_bytes;
void windrow_bytes_free(windrow_bytes *bytes);

/* The state as bytes, which are the same on every CPU, and which later versions read. */
windrow_status windrow_live_save(windrow_live *live, windrow_bytes *out);
/* Replaces the state by a saved one of the same plan. */
windrow_status windrow_live_restore(windrow_live *live, const uint8_t *data, size_t size);
/* The distinct values of the columns that are partition keys of every window, as a batch. */
windrow_status windrow_live_keys(windrow_live *live, struct ArrowSchema *schema,
                                 struct ArrowArray *out);
/* Saves only some keys. `is_kept` has a byte for each row that windrow_live_keys gives. */
windrow_status windrow_live_save_keys(windrow_live *live, const uint8_t *is_kept, size_t count,
                                      windrow_bytes *out);
/* Adds the keys of a saved state, none of which it may have. */
windrow_status windrow_live_merge(windrow_live *live, const uint8_t *data, size_t size);
void windrow_live_free(windrow_live *live);

#ifdef __cplusplus
}
#endif

#endif
