/* A table of three Int64 columns: shop, day and sales. An engine has its own exports for this,
 * such as arrow::ExportSchema and arrow::ExportRecordBatch. */
#ifndef SALES_H
#define SALES_H

#include <windrow.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sale {
    int64_t shop;
    int64_t day;
    int64_t sales;
} sale;

/* It owns no memory, so it needs no release. */
struct ArrowSchema sales_schema(void);

/* A copy of the rows. */
struct ArrowArray sales_batch(const sale *rows, size_t count);

/* The values of one Int64 column, in any batch. */
const int64_t *int64_column(const struct ArrowArray *batch, size_t column);

#ifdef __cplusplus
}
#endif

#endif
