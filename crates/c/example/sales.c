#include "sales.h"

#include <stdlib.h>

enum { WIDTH = 3 };

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }

struct ArrowSchema sales_schema(void) {
    static struct ArrowSchema fields[WIDTH] = {
        {.format = "l", .name = "shop", .release = release_schema},
        {.format = "l", .name = "day", .release = release_schema},
        {.format = "l", .name = "sales", .release = release_schema},
    };
    static struct ArrowSchema *children[WIDTH] = {&fields[0], &fields[1], &fields[2]};
    return (struct ArrowSchema){
        .format = "+s", .n_children = WIDTH, .children = children, .release = release_schema};
}

/* One allocation holds a whole batch. windrow never moves a column out of its batch. */
typedef struct storage {
    struct ArrowArray columns[WIDTH];
    struct ArrowArray *children[WIDTH];
    const void *buffers[WIDTH][2];
    const void *no_nulls[1];
    int64_t values[];
} storage;

static void release_array(struct ArrowArray *array) {
    free(array->private_data);
    array->release = NULL;
}

struct ArrowArray sales_batch(const sale *rows, size_t count) {
    storage *held = calloc(1, sizeof(storage) + WIDTH * count * sizeof(int64_t));
    if (!held) abort();
    for (size_t row = 0; row < count; row++) {
        held->values[row] = rows[row].shop;
        held->values[count + row] = rows[row].day;
        held->values[2 * count + row] = rows[row].sales;
    }
    for (size_t column = 0; column < WIDTH; column++) {
        held->buffers[column][1] = held->values + column * count;
        held->columns[column] = (struct ArrowArray){.length = (int64_t)count,
                                                    .n_buffers = 2,
                                                    .buffers = held->buffers[column],
                                                    .release = release_array};
        held->children[column] = &held->columns[column];
    }
    return (struct ArrowArray){.length = (int64_t)count,
                               .n_buffers = 1,
                               .buffers = held->no_nulls,
                               .n_children = WIDTH,
                               .children = held->children,
                               .release = release_array,
                               .private_data = held};
}

const int64_t *int64_column(const struct ArrowArray *batch, size_t column) {
    const struct ArrowArray *array = batch->children[column];
    return (const int64_t *)array->buffers[1] + array->offset + batch->offset;
}
